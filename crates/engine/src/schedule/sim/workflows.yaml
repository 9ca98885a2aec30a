name: loop
start: write
budget: {calls: 6}
nodes:
  write: {agent: Write, rounds: 3, next: test}
  test: {run: ["true"], resources: [db], next: {passed: sign, failed: {back: write}}}
  sign:
    gate: Go on?
    answers: [approve, revise, reject]
    next: {approve: ship, revise: {back: write}, reject: end.rejected}
  ship: {run: ["true"], sandbox: "off", next: end.accepted}
===
name: branches
start: [left, right, ask]
nodes:
  left: {run: ["true"], resources: [db, port], next: join}
  right: {run: ["true"], resources: [port], next: {passed: join, failed: end.rejected}}
  ask: {gate: Well?, next: join}
  join: {ask: Sum up, join: all, next: end.accepted}
===
name: items
inputs:
  items: {type: [string], default: [a, b, c]}
start: all
nodes:
  all: {use: item, each: inputs.items, parallel: 2, resources: [port], next: wide}
  wide: {ask: Look, each: inputs.items, next: end.accepted}
---
name: item
start: think
nodes:
  think: {agent: Think, next: try}
  try: {run: ["true"], resources: [db], next: end.accepted}

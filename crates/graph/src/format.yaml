$schema: https://json-schema.org/draft/2020-12/schema
title: pawl workflow
description: The shape of a workflow file. `pawl check` also proves what a schema cannot.
type: object
required: [start, nodes]
additionalProperties: false
properties:
  name: {type: string, description: "By default, the name of the file."}
  description: {type: string}
  inputs:
    description: What a run is given. Each is a type, or a map of `type`, `default`, `unless` and `description`.
    type: object
  start: {$ref: "#/$defs/words", description: "The node that runs first, or several side by side."}
  nodes: {type: object, maxProperties: 5000, additionalProperties: {$ref: "#/$defs/node"}}
  ends: {$ref: "#/$defs/words", description: Ends beyond `accepted` and `rejected`.}
  output:
    description: What an accepted run gives, as expressions by name.
    type: object
  prove:
    description: What must have happened, on every path, before a node or an end.
    anyOf: [{$ref: "#/$defs/proof"}, {type: array, items: {$ref: "#/$defs/proof"}}]
  budget:
    description: What a run may spend.
    type: object
    additionalProperties: false
    properties:
      calls: {type: integer, minimum: 0}
      tokens: {type: integer, minimum: 0}
      usd: {type: number, minimum: 0}
      time: {$ref: "#/$defs/duration"}
      repeats: {type: integer, minimum: 0}
  ungated: {type: boolean, description: "Lets a `sandbox: off` command run without a person's approval."}
$defs:
  word: {type: [string, number, boolean]}
  words:
    anyOf: [{$ref: "#/$defs/word"}, {type: array, items: {$ref: "#/$defs/word"}}]
  duration: {type: string, examples: [90s, 10m, 1h30m]}
  prompt:
    anyOf:
      - {type: string}
      - {type: object, required: [file], additionalProperties: false, properties: {file: {type: string}}}
  proof:
    type: object
    required: [reaching, needs]
    additionalProperties: false
    properties:
      reaching: {type: string, description: "A node, or `end.NAME`."}
      needs: {$ref: "#/$defs/words", description: "Each is `NODE.OUTCOME`, or `USE/NODE.OUTCOME`."}
  requirement:
    type: object
    required: [id, rule]
    additionalProperties: false
    properties:
      id: {type: string}
      rule: {type: string, description: What must be true of the answer.}
      check: {type: [string, boolean], description: "A condition on `output`. Without one, a validator judges the rule."}
      when: {type: [string, boolean], description: "A condition on `output`. The rule is asked only where it holds."}
  target:
    description: A node, a list of nodes, `end.NAME`, `block`, or a way back.
    anyOf:
      - $ref: "#/$defs/words"
      - type: object
        required: [back]
        additionalProperties: false
        properties:
          back: {type: string, description: "The loop's head, which has `rounds`."}
          feedback: {description: "What the next round is told. By default, this node's output."}
          else: {$ref: "#/$defs/target", description: "Where to go once the rounds are spent. By default, `block`."}
  node:
    type: object
    required: [next]
    oneOf:
      - required: [ask]
      - required: [agent]
      - required: [run]
      - required: [gate]
      - required: [switch]
      - required: [use]
      - required: [do]
    additionalProperties: false
    properties:
      ask: {$ref: "#/$defs/prompt", description: "One answer from a model, with no tools."}
      agent: {$ref: "#/$defs/prompt", description: A job for a coding agent in a checkout.}
      run:
        description: A shell string, a list of arguments, or one of the project's commands.
        anyOf:
          - $ref: "#/$defs/words"
          - {type: object, required: [command], additionalProperties: false, properties: {command: {type: string}}}
      gate: {$ref: "#/$defs/prompt", description: A question for a person.}
      switch:
        description: Conditions by outcome. The first that holds wins, and the last is `else`.
        type: object
        additionalProperties: {type: [string, boolean]}
      use: {type: string, description: "A workflow, by name or path."}
      do:
        description: An action.
        type: string
        examples: [measure, check, mutate, land, apply, order, set, put, get]
      next:
        description: A target for every outcome, or one for the first.
        anyOf: [{$ref: "#/$defs/target"}, {type: object, additionalProperties: {$ref: "#/$defs/target"}}]
      fault: {$ref: "#/$defs/target", description: "Where a lasting fault leads. By default, `block`."}
      join: {enum: [all, any], description: "Whether every source must lead here, or one is enough."}
      rounds: {type: integer, minimum: 1, maximum: 10000, description: The most times that a loop's head may run.}
      attempts: {type: integer, minimum: 1, maximum: 100, default: 2}
      timeout: {$ref: "#/$defs/duration"}
      resources: {$ref: "#/$defs/words", description: "Named locks, shared by all runs."}
      description: {type: string}
      each: {type: [string, array], description: A list. The node runs once for each `item`.}
      parallel: {type: integer, minimum: 1, maximum: 10000, default: 4, description: The most items at a time.}
      max: {type: integer, minimum: 1, maximum: 10000, default: 100, description: The most items in all.}
      role: {type: string, default: default, description: Which of the user's models does the work.}
      decide: {$ref: "#/$defs/words", description: The outcomes that the answer chooses from.}
      output:
        description: The type of the output.
        type: [string, array, object]
        examples: [{summary: string, findings: [string], severity: low | high, line: integer | null}]
      schema: {type: object, description: "The output as JSON Schema, in place of `output`."}
      require:
        description: What must be true of the answer.
        anyOf: [{$ref: "#/$defs/requirement"}, {type: array, items: {$ref: "#/$defs/requirement"}}]
      escalate: {type: string, description: The role that gets one more attempt when the others are spent.}
      read: {$ref: "#/$defs/words", description: Globs of the files to attach to the prompt.}
      reviews: {enum: [true, false, other-model], description: "Shows the diff and receipts, and records a review."}
      diff: {type: boolean, description: Shows the diff without recording a review.}
      subagent: {type: string, description: The Claude Code subagent that does the work.}
      writes: {$ref: "#/$defs/words", description: "What it may change: `tests`, `code`, `stubs` or globs."}
      verify: {$ref: "#/$defs/words", description: "What its change must pass: `typecheck`, `lint` or `tests`."}
      exports: {$ref: "#/$defs/words", description: The only public symbols that it may add or remove.}
      env: {type: object, additionalProperties: {$ref: "#/$defs/word"}}
      stdin: {$ref: "#/$defs/word"}
      network: {type: boolean, default: false}
      sandbox: {enum: ["on", "off"], default: "on"}
      answers: {$ref: "#/$defs/words", default: [approve, reject]}
      with: {type: object, description: The inputs of the workflow or action.}

// Drives the pages as a person would. `pages.rs` starts the server, and restarts it when asked to.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createRequire } from "node:module";
import process from "node:process";

const { chromium } = createRequire(import.meta.url)("playwright-core");
const [url, token] = process.argv.slice(2);
const quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: quiet });
const page = await browser.newPage({ baseURL: url, viewport: { width: 1200, height: 900 } });
page.setDefaultTimeout(180_000);

const faults = [];
let serverIsDown = false;
page.on("console", (line) => line.type() === "error" && !serverIsDown && faults.push(line.text()));
page.on("pageerror", (error) => faults.push(error.message));
page.on("request", (request) => request.url().startsWith(url) || faults.push(`fetched ${request.url()}`));
page.on("dialog", (dialog) => (dialog.type() === "confirm" || faults.push("a script ran"), dialog.accept()));

const see = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
const press = (name) => page.getByRole("button", { name, exact: true }).click();

async function shoot(name) {
  if (!process.env.SCREENSHOTS) return;
  for (const [look, colorScheme, width] of [["phone", "light", 390], ["dark", "dark", 1200], ["light", "light", 1200]]) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 900 });
    await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}-${look}.png`, fullPage: true });
  }
}

async function start(workflow, request) {
  await page.goto(`/new/${workflow}`);
  if (request) await page.locator("[name='inputs.request']").fill(request);
  await shoot("new");
  await press("Start");
  await page.waitForURL(/\/runs\//);
}

async function answersARunFromTheCommandLineByKeyboard() {
  await page.goto(`/?token=${token}`);
  await see(".wait h2", "First: <script>alert(1)</script>");
  assert.equal(page.url(), `${url}/`);
  await page.keyboard.press("j");
  await page.keyboard.press("c");
  await page.keyboard.type("Fine");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await see(".wait h2", "Second?");
  await press("reject");
  await see("#empty", "Nothing waits for you");
}

async function catchesUpAfterARestart() {
  await start("gates", "Outlive the server");
  await see(".wait h2", "First");
  serverIsDown = true;
  console.log("restart");
  await once(process.stdin, "data");
  await see(".wait h2", "Second?");
  serverIsDown = false;
  await press("approve");
  await see("#facts", "accepted");
  assert.deepEqual(await page.locator("#timeline .pill").allTextContents(), ["asks", "approve", "asks", "approve"]);
}

async function watchesAnAttemptAndPausesAndCancels() {
  await start("watch");
  await see(".node.running[data-node=count]");
  const tail = page.locator(".running pre");
  const last = Number((await tail.textContent()).split(" ").at(-1));
  await see(".running pre", new RegExp(`tick ${last + 3}\\b|tick \\d{${String(last).length + 1}}`));
  await shoot("running");
  await press("Pause");
  await see("#facts", "pausing");
  await press("Cancel");
  await see("#facts", "cancelled");
  await page.locator(".node.running").waitFor({ state: "detached" });
}

async function clearsABlock() {
  await start("stuck");
  await see(".wait", "try is blocked");
  await see(".wait dd", "go on without it");
  await shoot("block");
  await press("skip");
  await see("#facts", "accepted");
}

async function readsToTheEndOfALargeChange() {
  await start("large");
  await page.locator(".wait summary", { hasText: "numbers.txt" }).click();
  await page.locator("ins[data-n='20000']").scrollIntoViewIfNeeded();
  await press("approve");
  await see("#facts", "accepted");
}

async function revisesAndThenApprovesAFix() {
  await start("fix", "List::complete marks the item as done, or returns NotFound");
  await see(".edge.taken[data-from=measure]");
  await see("#timeline", "refused");
  await see(".wait", "completing_an_unknown_item_is_an_error");
  await shoot("run");
  await page.getByRole("link", { name: "Inbox" }).click();
  assert.deepEqual(await page.locator(".wait h3").allTextContents(), ["tests", "code"]);
  await see(".wait header a", "project fix");
  await shoot("inbox");
  // In a low window the answers stick to the bottom, and the question must stay in front of them.
  await page.setViewportSize({ width: 1200, height: 200 });
  const inFront = (title) => {
    const { x, y } = title.getBoundingClientRect();
    return title.ownerDocument.elementFromPoint(x + 5, y + 5) === title;
  };
  assert(await page.locator(".wait h2").evaluate(inFront));
  await page.setViewportSize({ width: 1200, height: 900 });
  await page.getByLabel("Comment").fill("Add a remark");
  await press("revise");
  await see(".wait ins", "<img src=x onerror=alert(1)> \\u{1b}[31m");
  await page.locator(".wait header a").click();
  await see(".node[data-node=task]", "round 2");
  await press("approve");
  await see("#facts", "on branch pawl/");
  await see("#timeline + #graph");
  await page.locator("#artifacts > details > summary", { hasText: "replaced by v2" }).first().click();
  await page.locator("#artifacts [open] .file summary", { hasText: "prompt" }).click();
  await see("#artifacts pre", "Write the tests for this request");
  await shoot("applied");
}

async function followsAFeature() {
  await start("feature", "Let users complete an item and remove an item");
  await see(".wait", "plan-approval");
  await shoot("plan");
  await press("approve");
  await see("#items li", "tasks[remove]");
  await see(".wait", "sign-off");
  assert.deepEqual(await page.locator("#items .pill").allTextContents(), ["accepted", "accepted"]);
  await page.getByRole("link", { name: "tasks[remove]" }).click();
  await see("figcaption", "at tasks[remove]");
  await shoot("feature");
  await press("approve");
  await see("#facts", "on branch pawl/");
}

async function mendsADefectInTheEditor() {
  await page.goto("/editor?from=fix");
  const source = page.getByLabel("The workflow");
  const sound = await source.inputValue();
  await source.fill(sound.replace("approve: apply", "approve: aply"));
  await see("#verdict .defects", "did you mean `apply`");
  await shoot("editor");
  await source.fill(sound);
  await see("#verdict .node[data-node=sign-off]");
}

async function drawsEveryWorkflowWithoutOverlaps() {
  await page.goto("/workflows");
  await shoot("workflows");
  const links = await page.locator("td a").evaluateAll((all) => all.map((link) => link.href));
  assert(links.length >= 8);
  for (const link of links) {
    await page.goto(link);
    const boxes = await page
      .locator(".drawing g:not(.edge), .drawing .label")
      .evaluateAll((all) => all.map((part) => ({ text: part.textContent, ...part.getBoundingClientRect().toJSON() })));
    const apart = (a, b) => a.right <= b.left + 1 || b.right <= a.left + 1 || a.bottom <= b.top + 1 || b.bottom <= a.top + 1;
    for (const [index, a] of boxes.entries()) {
      for (const b of boxes.slice(index + 1)) assert(apart(a, b), `${link}: ${a.text} overlaps ${b.text}`);
    }
  }
  await page.goto("/workflows/fix");
  await page.locator(".node[data-node=task] a").click();
  await see(".node[data-node=write-test]", /4 rounds/);
  await shoot("workflow");
}

async function listsJobsAndUsage() {
  await page.goto("/jobs");
  assert.equal(await page.locator("#jobs tbody tr").count(), 7);
  await shoot("jobs");
  await page.goto("/usage");
  await see("tr:has-text('write-test')", "100%");
  await shoot("usage");
}

try {
  await answersARunFromTheCommandLineByKeyboard();
  await catchesUpAfterARestart();
  await watchesAnAttemptAndPausesAndCancels();
  await clearsABlock();
  await readsToTheEndOfALargeChange();
  await revisesAndThenApprovesAFix();
  await followsAFeature();
  await mendsADefectInTheEditor();
  await drawsEveryWorkflowWithoutOverlaps();
  await listsJobsAndUsage();
} finally {
  await shoot("last");
  await browser.close();
  process.stdin.destroy();
  assert.deepEqual(faults, []);
}

// Goes through the console as an operator would. Each line that it prints asks console_test.go for a fault.
const assert = require("node:assert/strict");
const { chromium } = require("playwright-core");

const [executablePath, shots, url, markup, spare] = process.argv.slice(2);

async function main(browser) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 860 }, locale: "en-US", timezoneId: "Asia/Tokyo" });
  page.setDefaultTimeout(60_000);
  const complaints = [];
  page.on("pageerror", (error) => complaints.push(error.stack));
  page.on("console", (line) => line.text().startsWith("Failed to load resource") || complaints.push(line.text()));
  page.on("request", (r) => r.url().startsWith(url) && r.method() === "GET" || complaints.push(`${r.method()} ${r.url()}`));

  const see = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor().catch(async (error) => {
    throw new Error(`${error.message}\nThe page has:\n${(await page.innerText("body")).slice(0, 2000)}`);
  });
  /** Waits for a row whose cells match these patterns, from the first on. */
  const seeRow = (...cells) => see("tbody tr", new RegExp(`^${cells.join("")}`));
  const follow = (name) => page.getByRole("link", { name, exact: true }).first().click();
  const settled = async (name) => {
    assert.equal(await page.locator("main :is(img, script)").count(), 0);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} is wider than the window`);
    if (shots) await page.screenshot({ path: `${shots}/${name}.png` });
  };
  const search = async (fields) => {
    for (const [label, value] of Object.entries(fields)) await page.getByLabel(label, { exact: true }).fill(value);
    await page.getByRole("button", { name: "Search" }).click();
  };

  const response = await page.goto(url);
  assert.match(response.headers()["content-security-policy"], /^default-src 'none'; script-src 'self';/);
  await see(".tile", /^Brokers up3 of 3$/);
  await see(".legend", /produced [\d.]+ [KM]iB\/s\s*fetched [\d.]+ [KM]iB\/s/);
  for (const title of ["Produce latency", "Disk sync latency"]) await see(".chart", new RegExp(`${title}median [\\d.]+ .?s`));
  await page.waitForFunction(() => [...document.querySelectorAll(".trace")].filter((line) => line.getBBox().width > 0).length >= 7);
  assert.equal(await page.innerText("#alarms"), "");
  await settled("overview");

  await follow("Topics");
  await see(".pager", `1–50 of ${(Number(spare) + 5).toLocaleString("en-US")}`);
  await seeRow("orders", "in sync", "3", "3", "[1-9]");
  await settled("topics");
  await follow("Next");
  await seeRow("spare-00047");
  await page.getByLabel("Filter by name").fill("ORD");
  await follow("orders");
  await seeRow("2", "in sync", "3", "\\d{3}", "3 of 3");
  await settled("topic");
  await follow("Browse messages");
  await see(".messages", /[1-9]\d* messages: the newest/);

  await search({ Topic: "odd" });
  await see(".messages", /^4 messages: the newest/);
  await seeRow(".*", "base64 /wA=", "base64 /gEC");
  await seeRow(".*", "empty", "null");
  await page.locator("summary", { hasText: "<img" }).click();
  await see("dt", "Header");
  assert.deepEqual(await page.locator("pre, dt bdi").allTextContents(), Array(4).fill(markup));
  await settled("messages");
  await search({ From: await page.innerText("tbody tr:last-child td") }); // a time as it is shown
  await see(".messages", "4 messages found");
  await search({ From: "", "Value contains": "needle" });
  await see(".messages", "1 message found in 4 read.");
  await seeRow(".*", "\\\\u202elong", "é+$");
  await search({ "Value contains": "", "Key is": markup });
  await page.waitForFunction((text) => [...document.querySelectorAll("summary")].map((s) => s.textContent).join() === text, markup);
  await search({ From: "soon" });
  await see(".notice.bad", "soon");

  await follow("Groups");
  await seeRow("billing", "Stable", "classic", "orders", "1", "\\d");
  await settled("groups");
  await follow("billing");
  await see("tbody tr", `orders2${markup} 127.0.0.1`);
  await settled("group");
  await page.goBack();
  await follow(markup);
  await seeRow("odd", "0", "nobody", "1", "4", "3$");
  assert.equal(await page.textContent("h1"), markup);
  await settled("odd-group");
  await page.goto(`${url}/#/topic?name=${encodeURIComponent(markup)}`);
  await see(".notice.bad", "There is none of that name");

  await follow("Overview");
  console.log("freeze 2");
  await see("#alarms", "Broker 2 is not answering.");
  console.log("thaw 2");
  await see(".tile", /^Brokers up3 of 3$/);
  console.log("kill 3");
  await see("#alarms", "Broker 3 is down. 1 partition offline, 1 partition below the minimum ISR, 8 partitions under-replicated");
  await seeRow("3", "down");
  await settled("broker-down");
  await page.click("#alarms a");
  await see("tbody tr:first-child", /^lonelyoffline.*unknown/);
  await settled("ailing-topics");
  await follow("orders");
  await seeRow("2", "under-replicated", "[12]", "\\d{3}", "2 of 3");
  assert.deepEqual(await page.locator(".chip.bad").allTextContents(), ["3", "3", "3"]);
  await page.emulateMedia({ colorScheme: "dark" });
  await page.setViewportSize({ width: 420, height: 860 });
  await settled("narrow");
  console.log("kill 1");
  await see("#alarms", "The broker that serves this page is not answering.");

  assert.equal(await page.title(), "Topics · Weir");
  assert.deepEqual(complaints, []);
}

const args = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"];
chromium.launch({ executablePath, args }).then((browser) => main(browser).finally(() => browser.close()));

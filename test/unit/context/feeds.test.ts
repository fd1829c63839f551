import fc from "fast-check";
import { expect, test } from "vitest";
import { parseReply } from "../../../src/context/http/reply.ts";

function read(body: string | Buffer, type = "application/xml", format = "feed"): any {
  const headers = new Headers({ "content-type": type });
  return parseReply({ body: Buffer.from(body), headers, url: new URL("https://example.com/news/feed") }, format);
}

const rss = (...items: string[]) =>
  `<rss version="2.0"><channel><title>News</title>${items.map((item) => `<item>${item}</item>`).join("")}</channel></rss>`;
const atom = (entry: string, attributes = "") =>
  `<feed xmlns="http://www.w3.org/2005/Atom" ${attributes}><title>News</title><entry>${entry}</entry></feed>`;

test.each([
  [
    "RSS 2",
    rss(`<guid isPermaLink="false">7</guid><title>Café &amp; more</title><link>/v2</link>
      <pubDate>Mon, 04 Jan 2027 10:00:00 +0100</pubDate><description><![CDATA[<p>Now <b>faster</b></p>]]></description>`),
  ],
  [
    "RSS 1",
    `<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="http://purl.org/rss/1.0/"
      xmlns:dc="http://purl.org/dc/elements/1.1/"><channel rdf:about="n"><title>News</title></channel>
      <item rdf:about="7"><title>Caf&#233; &amp; more</title><link>https://example.com/v2</link>
      <dc:date>2027-01-04T10:00+01:00</dc:date><description>Now faster</description></item></rdf:RDF>`,
  ],
  [
    "Atom",
    atom(
      `<id>7</id><title type="html">&lt;i>Café&lt;/i> &amp;amp;\n more</title><link rel="enclosure" href="a.zip"/><link href="v2"/>
      <updated>2027-01-04T09:00:00Z</updated><content type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml">Now <b>faster</b></div></content>`,
      'xml:base="../"',
    ),
  ],
  [
    "JSON Feed",
    JSON.stringify({
      version: "https://jsonfeed.org/version/1.1",
      items: [
        {
          id: 7,
          title: "Café & more",
          url: "../v2",
          date_published: "2027-01-04T04:00:00-05:00",
          content_html: "<p>Now faster",
        },
      ],
    }),
  ],
])("%s gives the same entry", (_format, text) => {
  const entry = { id: "7", title: "Café & more", url: "https://example.com/v2", summary: "Now faster" };
  expect(read(text)).toEqual([{ ...entry, published_at: "2027-01-04T09:00:00Z" }]);
});

const titled = (bytes: number[], head = "") =>
  Buffer.from(head + rss(`<title>${String.fromCharCode(...bytes)}</title>`), "latin1");
const declared = (name) => `<?xml version="1.0" encoding='${name}'?>`;

test.each([
  ["é€", titled([0xe9, 0x80], declared("ISO-8859-1")), "text/xml"],
  ["Да", titled([0xc4, 0xe0], declared("utf-8")), 'text/xml; charset="Windows-1251"'],
  ["日本", titled([0x93, 0xfa, 0x96, 0x7b], declared("Shift_JIS")), "text/xml; charset=none"],
  ["é", titled([0xc3, 0xa9], declared("UTF-16")), ""],
  ["é", Buffer.from(`\ufeff${rss("<title>é</title>")}`, "utf16le"), "text/xml; charset=utf-8"],
  ["é", Buffer.from(`\ufeff\r\n\r\n${declared("utf-8")}${rss("<title>é</title>")}`), "text/html; charset=latin1"],
])("%s is decoded as the reply says (%#)", (title, body, type) => {
  expect(read(body, type)[0].title).toBe(title);
});

test("text is decoded by its charset, and JSON never is", () => {
  expect(read(Buffer.from("é\r\n", "latin1"), "text/plain; charset=iso-8859-1", "text")).toBe("é\n");
  expect(read('"é"', "application/json; charset=iso-8859-1", "json")).toBe("é");
});

test.each([
  ["Support Vec&lt;T&gt;", "Support Vec<T>"],
  ["<![CDATA[<b>New</b>: it&#8217;s out<script>x()</script>]]>", "New: it’s out"],
  ["Tom &amp;amp; Jerry&nbsp;&hellip;", "Tom & Jerry …"],
  ["AT&T", "AT&T"],
  ["1.10", "1.10"],
])("the title %s reads %s", (written, title) => {
  for (const feed of [rss, atom]) expect(read(feed(`<title>${written}</title>`))[0].title).toBe(title);
});

test.each([
  ["Mon, 4 Jan 27 04:00 EST", "2027-01-04T09:00:00Z"],
  ["Tuesday, 04 January 2027 09:00:00", "2027-01-04T09:00:00Z"],
  ["Mon, 04 Jan 2027 10:00:00 CET", "2027-01-04T09:00:00Z"],
  ["2027-01-04 09:00:00", "2027-01-04T09:00:00Z"],
  ["2027-01-04", "2027-01-04T00:00:00Z"],
  ["01/02/2027", null],
  ["2027-02-30", null],
  ["Release 12", null],
])("the date %s is %s", (written, time) => {
  expect(read(rss(`<title>a</title><pubDate>${written}</pubDate>`))[0].published_at).toBe(time);
});

test("an entry without an id keeps the one that it is given, and shares it with no other", () => {
  const items = ["<title>a</title><link>/s</link>", "<title>b</title><link>/s</link>", "<description>c</description>"];
  const idsOf = (...some) => read(rss(...some)).map(({ id }) => id);
  expect(new Set(idsOf(...items)).size).toBe(3);
  expect(idsOf("<title>new</title>", `${items[0]}<description>edited</description>`)[1]).toBe(idsOf(...items)[0]);
});

test("a link is a web address or empty", () => {
  const items = ["<link>javascript:x()</link>", "<link>http://[</link>", "<guid>https://example.com/a</guid>"];
  expect(read(rss(...items)).map(({ url }) => url)).toEqual(["", "", "https://example.com/a"]);
});

test("a feed with no entries is empty, and what is no feed is an error", () => {
  const bare = [
    '<rss version="2.0"><channel></channel></rss>',
    '{"version": "https://jsonfeed.org/version/1", "items": []}',
  ];
  for (const text of [rss(), ...bare, '<feed xmlns="http://www.w3.org/2005/Atom"></feed>'])
    expect(read(text)).toEqual([]);
  expect(() => read(rss("<title>a</title>").replace("</channel></rss>", ""))).toThrow("cut short");
  expect(() => read("<!DOCTYPE html><html><body>Sign in</body></html>")).toThrow("is a web page");
  for (const text of ["", '{"error": "no"}']) expect(() => read(text)).toThrow("not a valid RSS, Atom or JSON feed");
});

test("an entry may quote another format, and have a large number as its id", () => {
  const quote = "<![CDATA[<rss version='2.0'>]]>";
  expect(read(atom(`<id>1</id><title>${quote}</title>`))).toMatchObject([{ title: "<rss version='2.0'>" }]);
  const json =
    '{"version": "https://jsonfeed.org/version/1", "items": [{"id": 1234567890123456789, "title": "<html>"}]}';
  expect(read(json)).toMatchObject([{ id: "1234567890123456789", title: "<html>" }]);
});

test("entities that a feed declares are not expanded, and deep HTML is no trouble", () => {
  const entities = Array.from({ length: 30 }, (_, n) => `<!ENTITY e${n + 1} "${`&e${n};`.repeat(10)}">`).join("");
  expect(read(`<!DOCTYPE rss [<!ENTITY e0 "ha">${entities}]>${rss("<title>&e30;</title>")}`)[0].title).toBe("&e30;");
  expect(read(rss(`<description><![CDATA[<p>a${"<div>".repeat(100_000)}]]></description>`))[0].summary).toBe(
    "a\n\n...",
  );
});

test("any title comes back from Atom as it was escaped", () => {
  const words = fc.string({ unit: fc.constantFrom(..."<>&;/#aé😀", "amp", "<b>", "]]>", "<!--"), minLength: 1 });
  fc.assert(
    fc.property(words, (title) => {
      const escaped = title.replace(/[<>&]/g, (sign) => `&#${sign.charCodeAt(0)};`);
      expect(read(atom(`<id>1</id><title type="text">${escaped}</title>`))[0].title).toBe(title);
    }),
    { seed: 1, numRuns: 200 },
  );
});

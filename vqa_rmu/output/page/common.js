"use strict";
// The report's data, and the formatters and elements that all views share.

const report = JSON.parse(document.getElementById("data").textContent);
const { videos } = report;
videos.forEach((video, index) => Object.assign(video, { index, causeNames: video.causes.map((cause) => cause.name) }));

// A timeline point is an array, which keeps a large report small.
const TIMELINE_INDEX = { time: 0, quality: 1, appraisal: 2, positiveMemory: 3, negativeMemory: 4 };
const RATING_WORDS = ["bad", "poor", "fair", "good", "excellent"];
const GLOSSARY = {
  MOS: "Mean opinion score: the mean rating that a panel of viewers would be expected to give. The interval holds their rating nine times in ten.",
  Quality: "Each second judged alone, on the same scale.",
  Appraisal: "The verdict that a viewer would give if the video ended there. It falls fast and recovers slowly.",
  Memories: "What the model still holds of the best (positive) and the worst (negative) that it has seen. The appraisal rises with the first and falls with the second.",
};

// Returns [time, value] pairs. `field` is a key of TIMELINE_INDEX.
const getSeriesPoints = (video, field) => video.timeline.map((point) => [point[TIMELINE_INDEX.time], point[TIMELINE_INDEX[field]]]);

function getRatingWord(mos, [low, high]) {
  return RATING_WORDS[Math.max(0, Math.min(4, Math.floor((5 * (mos - low)) / (high - low))))];
}

// A comparison shows the video stream's bitrate, and other reports show the whole file's.
function getBitrateKbps(video) {
  const kbps = (report.comparison && video.video_kbps) || video.bitrate_kbps;
  return kbps && Math.round(kbps);
}

const formatScore = (value) => (value == null ? "–" : Number(value).toFixed(2));
const formatCount = (count) => count.toLocaleString("en");
const formatResolution = (video) => `${video.width}×${video.height}`;
const formatTitle = (video) => video.path + (video.interval_s ? ` (${video.interval_s.join("–")} s)` : "");

function formatTimecode(timeS) {
  const seconds = Math.round(timeS), minutes = Math.floor(seconds / 60);
  const padDigits = (value) => String(value).padStart(2, "0");
  const prefix = minutes >= 60 ? `${Math.floor(minutes / 60)}:${padDigits(minutes % 60)}` : minutes;
  return `${prefix}:${padDigits(seconds % 60)}`;
}

// Includes the milliseconds, so that seeking to the timestamp shows the same frame.
function formatTimestamp(timeS) {
  const milliseconds = Math.round(timeS * 1000);
  return formatTimecode(Math.floor(milliseconds / 1000)) + ((milliseconds % 1000) / 1000).toString().slice(1);
}

// Rounds outward to whole seconds, as `format_interval` does for the terminal.
function formatInterval({ start_s, end_s }) {
  const firstS = Math.floor(start_s + 0.002);
  return `${formatTimecode(firstS)}–${formatTimecode(Math.max(Math.ceil(end_s - 0.05), firstS + 1))}`;
}

// A function in `attributes` becomes an event listener. Falsy `children` other than 0 are omitted.
// Strings become text nodes, so text from the data is never parsed as markup.
function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat(3).filter((child) => child || child === 0));
  return element;
}

const createHtml = (tag, attributes, ...children) => populateElement(document.createElement(tag), attributes, children);
const createSvg = (tag, attributes, ...children) =>
  populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const renderCard = (title, ...children) => createHtml("section", { class: "card" }, createHtml("h2", {}, title), children);
const renderNote = (...children) => createHtml("p", { class: "muted" }, children);
const renderWarning = (text) => createHtml("p", { class: "bad" }, text);
const renderChips = (names) => names.map((name) => createHtml("span", { class: "chip" }, name));

// Shows the first `maxCount` of `rows`, and collapses the rest.
function renderCollapsibleRows(rows, maxCount) {
  const collapsedRows = rows.slice(maxCount);
  return [
    ...rows.slice(0, maxCount),
    collapsedRows.length > 0 && createHtml("details", {}, createHtml("summary", {}, `${collapsedRows.length} more`), collapsedRows),
  ];
}

function renderGlossary(...terms) {
  return createHtml("dl", { class: "muted" },
    terms.map((term) => createHtml("div", {}, createHtml("dt", {}, term), createHtml("dd", {}, GLOSSARY[term]))));
}

function renderThumbnail({ jpeg, error, title }) {
  return jpeg
    ? createHtml("img", { src: `data:image/jpeg;base64,${jpeg}`, alt: title })
    : createHtml("p", { class: "muted placeholder" }, `No picture: ${error}.`);
}

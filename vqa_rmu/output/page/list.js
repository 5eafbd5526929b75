// The table of videos, with its filters, sorting, pagination and export.

const ROWS_PER_PAGE = 100;
const TABLE_COLUMNS = [
  { name: "Video", getSortKey: formatTitle, renderCell: (video) => createHtml("a", { href: `#${video.index}` }, formatTitle(video)) },
  { name: "MOS", getSortKey: (video) => video.mos, renderCell: (video) => createHtml("b", { class: video.word || "" }, formatScore(video.mos)) },
  { name: "Status", getSortKey: (video) => video.status, renderCell: (video) => createHtml("span", { class: video.status }, video.status) },
  { name: "Lowest", getSortKey: (video) => video.worst_quality, renderCell: (video) => drawSparkline(video) || formatScore(video.worst_quality) },
  { name: "Picture", getSortKey: (video) => video.width && video.width * video.height, renderCell: (video) => video.width && formatResolution(video) },
  { name: "Length", getSortKey: (video) => video.duration_s, renderCell: (video) => video.duration_s && formatTimecode(video.duration_s) },
  { name: "kbit/s", getSortKey: getBitrateKbps, renderCell: getBitrateKbps },
  {
    name: "Causes",
    getSortKey: (video) => video.causeNames[0],
    renderCell: (video) => [
      renderChips(video.causeNames),
      video.message && renderNote(video.message),
      video.mos != null && video.failure_texts.map((text) => renderWarning(`Failed: ${text}`)),
    ],
  },
];
const DEFAULT_SORT_COLUMN = TABLE_COLUMNS.findIndex((column) => column.name === "MOS");
const STATUS_FILTERS = {
  ok: (video) => video.status === "ok",
  partial: (video) => video.status === "partial",
  error: (video) => video.status === "error",
  "failed a gate": (video) => video.failed.length > 0,
  "passed every gate": (video) => video.status === "ok" && !video.failed.length,
};
// Without it, Excel decodes a CSV file with the system's legacy code page.
const BYTE_ORDER_MARK = "\ufeff";

const renderButton = (label, onClick) => createHtml("button", { click: onClick }, label);

function downloadText(fileName, text, mediaType = "text/plain") {
  const href = URL.createObjectURL(new Blob([text], { type: `${mediaType};charset=utf-8` }));
  createHtml("a", { href, download: fileName }).click();
}

// Creates the filter controls for `listedVideos`, initialized from `viewState`. Each edit calls `onChange`.
function createFilters(listedVideos, keySuffix, onChange) {
  const renderSelect = (values) => createHtml("select", { change: onChange },
    ["", ...values].map((value) => createHtml("option", { value }, value || "any")));
  const renderNumberInput = () => createHtml("input", { type: "number", step: "any", input: onChange });
  const renderLabel = (text, control) => createHtml("label", {}, createHtml("span", { class: "muted" }, text), control);
  const hasGateFailures = listedVideos.some((video) => video.failed.length);
  // The keys are those of `viewState`.
  const controls = {
    path: createHtml("input", { type: "search", input: onChange }),
    from: renderNumberInput(),
    to: renderNumberInput(),
    status: renderSelect(hasGateFailures ? Object.keys(STATUS_FILTERS) : ["ok", "partial", "error"]),
    cause: renderSelect([...new Set(listedVideos.flatMap((video) => video.causeNames))].sort()),
  };
  for (const [key, control] of Object.entries(controls)) {
    control.value = viewState.get(key + keySuffix) ?? "";
    if (control.selectedIndex < 0) control.selectedIndex = 0;
  }
  const { path, from, to, status, cause } = controls;
  const getValues = () => Object.fromEntries(Object.entries(controls).map(([key, control]) => [key, control.value]));
  const getMosRange = () => [from.value === "" ? -Infinity : +from.value, to.value === "" ? Infinity : +to.value];

  function filterVideos() {
    const [minMos, maxMos] = getMosRange(), query = path.value.toLowerCase();
    // A row whose displayed MOS equals a limit matches, whatever its third decimal.
    const isInRange = ({ mos }) => (mos == null
      ? minMos === -Infinity && maxMos === Infinity
      : [mos, +formatScore(mos)].some((value) => value >= minMos && value <= maxMos));
    return listedVideos.filter((video) => video.path.toLowerCase().includes(query)
      && isInRange(video)
      && (!status.value || STATUS_FILTERS[status.value](video))
      && (!cause.value || video.causeNames.includes(cause.value)));
  }

  // Sets the MOS range to a histogram bin, or extends it. Selecting the same bin again clears the range.
  function selectBin({ low, high }, shouldExtend) {
    const [minMos, maxMos] = getMosRange();
    if (minMos === low && maxMos === high) [from.value, to.value] = ["", ""];
    else if (shouldExtend && from.value && to.value) [from.value, to.value] = [Math.min(low, minMos), Math.max(high, maxMos)];
    else [from.value, to.value] = [low, high];
    onChange();
  }

  function clearFilters() {
    for (const control of Object.values(controls)) control.value = "";
    onChange();
  }

  const element = createHtml("div", { class: "toolbar filters" },
    renderLabel("Path contains", path), renderLabel("MOS from", from), renderLabel("MOS to", to),
    renderLabel("Status", status), renderLabel("Cause", cause), renderButton("Clear", clearFilters));
  return { element, getValues, getMosRange, filterVideos, selectBin };
}

// Missing values sort last in both directions, so that unreadable files do not hide the worst videos.
function sortVideos(unsortedVideos, getSortKey, direction) {
  return unsortedVideos
    .map((video) => [getSortKey(video), video])
    .sort(([a], [b]) => (a == null) - (b == null) || direction * ((a > b) - (a < b)))
    .map(([, video]) => video);
}

function renderExportButtons(getVideos, showStatus) {
  const formatPaths = () => [...new Set(getVideos().map((video) => `${video.path}\n`))].join("");
  const formatCsv = () => BYTE_ORDER_MARK + report.csv_header + getVideos().map((video) => video.csv_row).join("");
  const copyPaths = () => navigator.clipboard.writeText(formatPaths())
    .then(() => showStatus("Copied"), () => showStatus("This browser did not allow copying; save them instead"));
  return [
    renderButton("Export CSV", () => downloadText("matches.csv", formatCsv(), "text/csv")),
    renderButton("Export paths", () => downloadText("paths.txt", formatPaths())),
    renderButton("Copy paths", copyPaths),
  ];
}

// Creates the card that lists `listedVideos`. It is empty until `updateRows` is called.
// Controls are created once and then updated, so that none loses the keyboard focus.
//   direction: 1 or -1, the initial sort direction.
//   keySuffix: separates this list's keys in `viewState` from those of other lists.
//   onChange: called after the filters or the order change.
//   renderBadges: returns additional content for a video's first cell.
function createVideoList(listedVideos, { direction = 1, keySuffix = "", onChange = () => {}, renderBadges = null }) {
  let sortColumn = getSavedIndex(`sort${keySuffix}`, TABLE_COLUMNS.length, DEFAULT_SORT_COLUMN);
  let sortDirection = viewState.has(`reverse${keySuffix}`) ? -direction : direction;
  let pageIndex = getSavedIndex(`page${keySuffix}`, Infinity);
  let matches = [];

  const filters = createFilters(listedVideos, keySuffix, showFirstPage);
  const headerCells = TABLE_COLUMNS.map(({ name }, index) => createHtml("th", {}, renderButton(name, () => sortByColumn(index))));
  const tableBody = createHtml("tbody", {});
  const statusText = createHtml("span", { class: "muted", role: "status" });
  const [topPager, bottomPager] = [{ role: "status" }, {}].map(createPager);
  const getPageCount = () => Math.max(Math.ceil(matches.length / ROWS_PER_PAGE), 1);

  function createPager(labelAttributes) {
    const label = createHtml("span", { class: "muted", ...labelAttributes });
    const previousButton = renderButton("Previous", () => changePage(-1)), nextButton = renderButton("Next", () => changePage(1));
    const element = createHtml("div", { class: "toolbar pager" }, label, previousButton, nextButton);
    return { element, label, previousButton, nextButton };
  }

  // Either pager moves the scroll position and the focus to the top pager.
  function changePage(step) {
    if (pageIndex + step < 0 || pageIndex + step >= getPageCount()) return;
    pageIndex += step;
    renderPage();
    (step < 0 ? topPager.previousButton : topPager.nextButton).focus({ preventScroll: true });
    topPager.element.scrollIntoView();
  }

  function sortByColumn(index) {
    sortDirection = index === sortColumn ? -sortDirection : 1;
    sortColumn = index;
    showFirstPage();
  }

  function showFirstPage() {
    pageIndex = 0;
    updateRows();
  }

  function updateRows() {
    matches = sortVideos(filters.filterVideos(), TABLE_COLUMNS[sortColumn].getSortKey, sortDirection);
    const order = sortDirection > 0 ? "ascending" : "descending";
    headerCells.forEach((cell, index) => cell.setAttribute("aria-sort", index === sortColumn ? order : "none"));
    statusText.textContent = `${formatCount(matches.length)} of ${formatCount(listedVideos.length)} match`;
    renderPage();
    onChange();
  }

  function renderRow(video) {
    return createHtml("tr", {}, TABLE_COLUMNS.map(({ name, renderCell }, index) =>
      createHtml("td", { "data-column": name }, renderCell(video), index === 0 && renderBadges && createHtml("div", {}, renderBadges(video)))));
  }

  function renderPage() {
    const pageCount = getPageCount();
    pageIndex = Math.min(pageIndex, pageCount - 1);
    const start = pageIndex * ROWS_PER_PAGE, end = Math.min(start + ROWS_PER_PAGE, matches.length);
    tableBody.replaceChildren(...matches.slice(start, end).map(renderRow));
    for (const pager of [topPager, bottomPager]) {
      pager.element.hidden = pageCount === 1;
      pager.label.textContent = `${Math.min(start + 1, end)}–${end} of ${matches.length}`;
      pager.previousButton.setAttribute("aria-disabled", pageIndex === 0);
      pager.nextButton.setAttribute("aria-disabled", pageIndex === pageCount - 1);
    }
    const state = {
      ...filters.getValues(),
      page: pageIndex || "",
      sort: sortColumn === DEFAULT_SORT_COLUMN ? "" : sortColumn,
      reverse: sortDirection === direction ? "" : 1,
    };
    saveViewState(Object.fromEntries(Object.entries(state).map(([key, value]) => [key + keySuffix, value])));
  }

  const element = renderCard("Videos",
    filters.element,
    createHtml("div", { class: "toolbar" }, statusText, renderExportButtons(() => matches, (text) => (statusText.textContent = text))),
    topPager.element,
    createHtml("div", { class: "table-container" },
      createHtml("table", {}, createHtml("thead", {}, createHtml("tr", {}, headerCells)), tableBody)),
    bottomPager.element);
  return { element, filters, updateRows };
}

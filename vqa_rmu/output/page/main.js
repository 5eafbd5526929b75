// The view of a batch, and the routing between views.

const formatVideoCount = (count) => `${formatCount(count)} video${count === 1 ? "" : "s"}`;
const renderMetricCard = (title, value) => renderCard(title, createHtml("div", { class: "metric" }, value));

function computeMedian(sortedValues) {
  const { length } = sortedValues;
  return length ? (sortedValues[length >> 1] + sortedValues[(length - 1) >> 1]) / 2 : null;
}

function renderGalleryItem(video) {
  return createHtml("a", { href: `#${video.index}` },
    renderThumbnail(video.thumbnails[0]),
    createHtml("b", { class: video.word }, formatScore(video.mos)), " ",
    createHtml("span", { class: "muted" }, video.causeNames[0] ?? ""),
    createHtml("p", {}, formatTitle(video).split("/").at(-1)));
}

function renderModelView(modelVideos, modelIndex) {
  const rankedVideos = modelVideos.filter((video) => video.mos != null).sort((a, b) => a.mos - b.mos);
  const scores = rankedVideos.map((video) => video.mos);
  const galleryVideos = rankedVideos.filter((video) => video.thumbnails);
  const countVideos = (predicate) => formatCount(modelVideos.filter(predicate).length);
  const list = createVideoList(modelVideos, { keySuffix: modelIndex || "", onChange: () => histogram.redraw() });
  const histogram = renderResponsiveChart((width) =>
    drawHistogram(width, scores, modelVideos[0].scale, list.filters.getMosRange(), list.filters.selectBin));
  list.updateRows();
  return createHtml("div", {},
    createHtml("div", { class: "grid" },
      renderMetricCard("Median MOS", formatScore(computeMedian(scores))),
      renderMetricCard("Lowest", formatScore(scores[0])),
      renderMetricCard("Poor or bad", countVideos((video) => ["bad", "poor"].includes(video.word))),
      renderMetricCard("Not read in full", countVideos((video) => video.status !== "ok"))),
    galleryVideos.length > 0 && renderCard("The worst, at their worst", createHtml("div", { class: "gallery" }, galleryVideos.map(renderGalleryItem))),
    renderCard("Distribution", histogram, renderNote("Click a bar to list its videos, and shift-click to widen the range."), renderGlossary("MOS")),
    list.element);
}

// Scores of different models are not comparable, so each model has its own view.
function renderBatchView() {
  const getModel = (video) => video.model || videos[0].model;
  const models = [...new Set(videos.map(getModel))];
  const videosByModel = models.map((model) => videos.filter((video) => getModel(video) === model));
  const modelViews = videosByModel.map(renderModelView), container = createHtml("div", {});
  const showSelectedModel = () => {
    container.replaceChildren(modelViews[modelSelect.selectedIndex]);
    saveViewState({ model: modelSelect.selectedIndex || "" });
  };
  const modelSelect = createHtml("select", { "aria-label": "Model", change: showSelectedModel },
    models.map((model, index) => createHtml("option", {}, `${model}: ${formatVideoCount(videosByModel[index].length)}`)));
  modelSelect.selectedIndex = getSavedIndex("model", models.length);
  showSelectedModel();
  return [
    createHtml("h1", {}, formatVideoCount(videos.length)),
    models.length > 1
      ? renderNote(`Scored by ${models.length} models (${models.join(", ")}), shown one at a time: `, modelSelect)
      : renderNote(`model ${models[0] ?? ""}`),
    container,
  ];
}

function renderOverview() {
  if (report.systems) return renderSystemsView();
  if (videos.length === 1) return renderVideoView(videos[0]);
  return report.comparison ? renderComparisonView() : renderBatchView();
}

// Rendered once, so that the order, the filters and the page are unchanged on return from a video.
const overview = createHtml("div", {}, renderOverview());
const overviewPosition = { scrollY: 0, focusedLink: null };

function showCurrentView() {
  const video = videos[getVideoIndex()];
  saveViewState();
  document.querySelector("main").replaceChildren(video ? createHtml("div", {}, renderVideoView(video)) : overview);
  (video ? document.querySelector("h1") : overviewPosition.focusedLink)?.focus({ preventScroll: true });
  scrollTo(0, video ? 0 : overviewPosition.scrollY);
}

overview.addEventListener("click", (event) => Object.assign(overviewPosition, { scrollY, focusedLink: event.target.closest("a") }));
history.scrollRestoration = "manual";
addEventListener("hashchange", showCurrentView);
showCurrentView();

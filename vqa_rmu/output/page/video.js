// The view of one video.

const joinDetails = (details) => details.filter(Boolean).join(" · ");

function renderVideoHeader(video) {
  const bitrateKbps = getBitrateKbps(video);
  const details = [
    video.width && formatResolution(video),
    video.fps && `${video.fps} fps`,
    video.duration_s && formatTimecode(video.duration_s),
    bitrateKbps && `${bitrateKbps} kbit/s`,
    video.looked_at_s < video.duration_s - 1 && `${Math.round(video.looked_at_s)} s looked at`,
    `model ${video.model}`,
  ];
  return [
    videos.length > 1 && createHtml("p", {}, createHtml("a", { href: "#" }, "← All videos")),
    createHtml("h1", { tabindex: -1 }, formatTitle(video)),
    renderNote(joinDetails(details)),
    video.message && renderCard(video.status === "ok" ? "Note" : video.status, createHtml("p", { class: video.status }, video.message)),
  ];
}

function renderMosCard(video) {
  const details = [
    video.mos_low != null && `90% interval ${formatScore(video.mos_low)}–${formatScore(video.mos_high)}`,
    video.percentile != null && `better than ${Math.round(video.percentile)}% of rated videos`,
  ];
  return renderCard("Predicted opinion score",
    createHtml("div", { class: `metric ${video.word}` }, formatScore(video.mos), createHtml("small", {}, video.word)),
    renderResponsiveChart((width) => drawGauge(video, width)),
    renderNote(joinDetails(details)),
    renderGlossary("MOS"));
}

function renderCausesCard(video) {
  const renderCauses = (interval) => renderChips(interval.causes.map((cause) => cause.name));
  const badIntervals = video.bad_stretches.map((interval) => createHtml("p", {},
    createHtml("b", {}, formatInterval(interval)), ` falls to ${formatScore(interval.min_quality)} `, renderCauses(interval)));
  const qualityRange = video.quality_range && ` (${video.quality_range})`;
  return renderCard("What holds it down",
    video.causeNames.length ? createHtml("p", {}, renderChips(video.causeNames)) : renderNote("No cause stands out."),
    badIntervals.length ? badIntervals
      : video.worst && renderNote(`Lowest at ${formatInterval(video.worst)}${qualityRange}. `, renderCauses(video.worst)));
}

function renderTimelineCard(video) {
  const { positiveMemory, negativeMemory } = TIMELINE_INDEX;
  const hasMemories = video.timeline[0][positiveMemory] != null;
  const maxMemory = video.timeline.reduce((max, point) => Math.max(max, point[positiveMemory], point[negativeMemory]), 0.01);
  const endS = video.shots.at(-1)?.end_s;
  const overlays = [
    { name: "Bad stretch", color: "var(--bad)", className: "band", intervals: video.bad_stretches.map(({ start_s, end_s }) => [start_s, end_s]) },
    { name: "Blank", color: "var(--text)", className: "band blank", intervals: video.blanks },
    { name: "Frozen", color: "var(--accent)", className: "band frozen", intervals: video.freezes },
    { name: "New shot", color: "var(--fair)", className: "cut", intervals: video.shots.slice(1).map(({ start_s }) => [start_s, start_s]) },
  ];
  return renderCard("Over time",
    renderTimeChart([
      { name: "Quality of each second", color: "var(--muted)", strokeWidth: 1.5, points: getSeriesPoints(video, "quality") },
      { name: "Running appraisal", color: "var(--accent)", strokeWidth: 3, points: getSeriesPoints(video, "appraisal") },
    ], video.scale, 220, overlays, endS),
    hasMemories && renderTimeChart([
      { name: "Positive memory", color: "var(--good)", points: getSeriesPoints(video, "positiveMemory") },
      { name: "Negative memory", color: "var(--bad)", points: getSeriesPoints(video, "negativeMemory") },
    ], [0, Math.ceil(maxMemory * 50) / 50], 110, overlays, endS),
    renderGlossary("Quality", "Appraisal", ...(hasMemories ? ["Memories"] : [])));
}

function renderThumbnailCards(video) {
  if (!video.thumbnails) return renderNote(`No picture: only the ${report.max_thumbnail_videos} worst videos have them.`);
  return createHtml("div", { class: "grid wide" }, video.thumbnails.map((thumbnail) =>
    renderCard(thumbnail.title, renderThumbnail(thumbnail), thumbnail.time_s != null && renderNote(`At ${formatTimestamp(thumbnail.time_s)}`))));
}

function renderVideoView(video) {
  if (video.mos == null) return renderVideoHeader(video);
  return [
    renderVideoHeader(video),
    video.failed.length > 0 && renderCard("Gates not passed", video.failure_texts.map(renderWarning)),
    createHtml("div", { class: "grid wide" }, renderMosCard(video), renderCausesCard(video)),
    video.timeline.length ? renderTimelineCard(video) : renderNote("These results have no timeline; only JSON and JSON Lines keep one."),
    renderThumbnailCards(video),
  ];
}

// The view of a comparison of versions.

const PALETTE = ["#2f6bec", "#e0662a", "#1a9c74", "#a34fd0", "#c79a00", "#d6457c", "#4aa3c7", "#7c8594"];
const MAX_LABEL_LENGTH = 22, LABEL_HEIGHT = 14, CHARACTER_WIDTH = 7;
const LADDER_PLOT_BOTTOM = 270, BITRATE_AXIS_PADDING = 1.3;
const MAX_VISIBLE_DIFFERENCES = 10;

const getPaletteColor = (index) => PALETTE[index % PALETTE.length];
const getLadderColumns = (video) => report.comparison.ladder_columns[video.index];

// Removes the directories that all of `paths` share, and elides the middle of long names.
function abbreviatePaths(paths) {
  let prefix = paths[0].match(/^.*[/\\#]/)?.[0] ?? "";
  while (!paths.every((path) => path.startsWith(prefix))) prefix = prefix.replace(/[^/\\#]*.$/s, "");
  const halfLength = MAX_LABEL_LENGTH / 2;
  return paths.map((path) => {
    const characters = [...path.slice(prefix.length)];
    if (characters.length <= MAX_LABEL_LENGTH) return characters.join("");
    return [...characters.slice(0, halfLength - 1), "…", ...characters.slice(-halfLength)].join("");
  });
}

// Draws the label of each of `points`, {x, y, text}, at the nearest y where it overlaps no point or label.
function drawLabels(points, width, height) {
  const boxes = points.map(({ x, y }) => ({ left: x - 6, right: x + 6, y }));
  return points.map(({ x, y, text }) => {
    const textWidth = text.length * CHARACTER_WIDTH;
    const left = Math.max(x + 12 + textWidth > width ? x - 12 - textWidth : x + 12, 0), right = left + textWidth;
    const candidates = Array.from({ length: 40 }, (_, step) => y + Math.ceil(step / 2) * (step % 2 ? 1 : -1) * LABEL_HEIGHT);
    const isFree = (candidateY) => candidateY > 0 && candidateY < height
      && boxes.every((box) => box.right < left || box.left > right || Math.abs(box.y - candidateY) >= LABEL_HEIGHT - 0.01);
    const labelY = candidates.find(isFree) ?? y, isLeftOfPoint = left < x, anchorX = isLeftOfPoint ? right : left;
    boxes.push({ left, right, y: labelY });
    return [
      labelY !== y && createSvg("line", { x1: x, y1: y, x2: anchorX, y2: labelY, stroke: "var(--muted)", "stroke-width": 0.6 }),
      createSvg("text", { class: "point-label", x: anchorX, y: labelY + 4, "text-anchor": isLeftOfPoint ? "end" : "start" }, text),
    ];
  });
}

function renderLadderBadges(video) {
  const { efficient, chosen, matched_by, tied_with } = getLadderColumns(video);
  return [
    chosen && createHtml("span", { class: "chip badge" }, "chosen"),
    efficient && createHtml("span", { class: "chip badge" }, "efficient"),
    matched_by && renderNote(`beaten by the cheaper ${matched_by}`),
    tied_with.length > 0 && renderNote(`tied with ${tied_with.join(", ")}`),
  ];
}

// Plots MOS against bitrate, with a line per resolution. The bitrate axis is logarithmic, as renditions are spaced.
function renderLadderChart(versions, minMos) {
  const byArea = [...versions].sort((a, b) => b.width * b.height - a.width * a.height);
  const resolutions = [...new Set(byArea.map(formatResolution))];
  const getColor = (resolution) => getPaletteColor(resolutions.indexOf(resolution));
  const bitrates = versions.map((video) => video.video_kbps), minKbps = Math.min(...bitrates), maxKbps = Math.max(...bitrates);
  const axisStart = minKbps / BITRATE_AXIS_PADDING, axisEnd = maxKbps * BITRATE_AXIS_PADDING;
  const { scale } = versions[0], labels = abbreviatePaths(versions.map((video) => video.path));

  function drawChart(width) {
    const scaleLogarithm = createLinearScale(Math.log(axisStart), Math.log(axisEnd), PLOT_LEFT, width - PLOT_RIGHT_MARGIN);
    const scaleX = (kbps) => scaleLogarithm(Math.log(kbps)), scaleY = createLinearScale(...scale, LADDER_PLOT_BOTTOM, 8);
    const ticks = [0, 1, 2, 3, 4, 5, 6]
      .flatMap((exponent) => (width < 500 ? [1, 3] : [1, 2, 5]).map((mantissa) => mantissa * 10 ** exponent))
      .filter((kbps) => kbps >= axisStart && kbps <= axisEnd);
    const drawCurve = (resolution) => {
      const points = versions
        .filter((video) => formatResolution(video) === resolution)
        .sort((a, b) => a.video_kbps - b.video_kbps)
        .map((video) => `${scaleX(video.video_kbps)},${scaleY(video.mos)}`);
      return createSvg("polyline", { fill: "none", stroke: getColor(resolution), "stroke-width": 2, points: points.join(" ") });
    };
    const drawPoint = (video) => {
      const { efficient, chosen } = getLadderColumns(video), color = getColor(formatResolution(video));
      return createSvg("circle", {
        class: efficient ? "efficient" : "matched", cx: scaleX(video.video_kbps), cy: scaleY(video.mos), r: chosen ? 9 : 5.5,
        fill: efficient ? color : "var(--card)", stroke: color, "stroke-width": 2,
      }, createSvg("title", {}, `${video.path}: ${formatScore(video.mos)} at ${Math.round(video.video_kbps)} kbit/s`));
    };
    const labeledPoints = versions.map((video, index) =>
      ({ x: scaleX(video.video_kbps), y: scaleY(video.mos), text: labels[index] + (getLadderColumns(video).chosen ? " (chosen)" : "") }));
    return createSvg("svg", { viewBox: `0 0 ${width} 310`, role: "img", "aria-label": "Score against bitrate" },
      drawGridLines(computeTicks(scale), scaleY, width),
      (ticks.length > 1 ? ticks : [minKbps, maxKbps]).map((kbps) => drawCenteredText(scaleX(kbps), 288, formatCount(Math.round(kbps)))),
      drawCenteredText(width / 2, 307, "Video bitrate, kbit/s"),
      minMos != null && createSvg("line", {
        x1: PLOT_LEFT, x2: width - PLOT_RIGHT_MARGIN, y1: scaleY(minMos), y2: scaleY(minMos), stroke: "var(--text)", "stroke-dasharray": "5 4",
      }),
      resolutions.map(drawCurve),
      versions.map(drawPoint),
      drawLabels(labeledPoints, width, LADDER_PLOT_BOTTOM));
  }

  return [
    renderLegend(resolutions.map((resolution) => ({ name: resolution, color: getColor(resolution) }))),
    renderResponsiveChart(drawChart),
    renderNote("A filled point is efficient: no cheaper version beats it by more than the model's noise."),
  ];
}

function renderPairSide(side, timeS) {
  const video = videos[side.video_index];
  const point = video.timeline.findLast((candidate) => candidate[TIMELINE_INDEX.time] <= timeS) ?? video.timeline[0];
  const quality = `quality ${formatScore(point[TIMELINE_INDEX.quality])} at ${formatTimestamp(timeS)}`;
  return createHtml("div", {},
    renderThumbnail({ ...side, title: video.path }), renderNote(`${video.path} · ${formatResolution(video)} · ${quality}`));
}

function renderPairCard(pairs) {
  const container = createHtml("div", { class: "grid wide pair" }), lastIndex = pairs.length - 1;
  const showPair = ({ time_s, sides }) => container.replaceChildren(...sides.map((side) => renderPairSide(side, time_s)));
  const versionSelect = createHtml("select", { "aria-label": "Version", change: () => showPair(pairs[versionSelect.selectedIndex]) },
    pairs.map((pair, index) => createHtml("option", index === lastIndex ? { selected: "" } : {}, videos[pair.sides[1].video_index].path)));
  showPair(pairs[lastIndex]);
  return renderCard("Side by side, where they differ most", renderNote("The best version beside ", versionSelect), container);
}

function renderDifferencesCard(differences) {
  const rows = differences.map((difference) => createHtml("p", {},
    createHtml("b", {}, formatInterval(difference)), ` ${difference.better} beats ${difference.worse} by ${formatScore(difference.gap)}`));
  return renderCard("Where they differ",
    rows.length ? renderCollapsibleRows(rows, MAX_VISIBLE_DIFFERENCES) : renderNote("No stretch differs noticeably."));
}

function renderComparisonView() {
  const { differences, notes, display, choice, min_mos, tie_margin, pairs } = report.comparison;
  const seriesList = videos
    .filter((video) => video.timeline.length)
    .map((video, index) => ({ name: video.path, color: getPaletteColor(index), points: getSeriesPoints(video, "quality") }));
  const versions = videos.filter((video) => video.mos != null && video.video_kbps);
  const list = createVideoList(videos, { direction: -1, renderBadges: renderLadderBadges });
  list.updateRows();
  return [
    createHtml("h1", {}, `${videos.length} versions compared`),
    renderNote(display ? `Each is judged as shown at ${display}p.` : "Each is judged at its own size."),
    renderNote(`A difference of ${tie_margin} or less is a tie: the model cannot rank those versions, so look at them.`),
    notes.map(renderWarning),
    min_mos != null && renderCard(`The cheapest that reaches ${min_mos}`, createHtml("p", { class: choice ? "" : "bad" }, choice ?? "None does.")),
    versions.length > 0 && renderCard("Score against bitrate", renderLadderChart(versions, min_mos), renderGlossary("MOS")),
    pairs.length > 0 && renderPairCard(pairs),
    seriesList.length > 0 && renderCard("Quality over time", renderTimeChart(seriesList, videos[0].scale, 260), renderGlossary("Quality")),
    renderDifferencesCard(differences),
    list.element,
  ];
}

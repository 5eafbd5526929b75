// The view of a comparison of systems.

const MAX_VISIBLE_CLIPS = 10;
const DIFFERENCE_PLOT_HEIGHT = 170;

const formatSigned = (value) => (value > 0 ? "+" : "") + formatScore(value);

function renderSystemCard({ name, n, mean, ci_low, ci_high }) {
  return createHtml("section", { class: "card system" },
    createHtml("p", {}, createHtml("b", {}, name)),
    createHtml("div", { class: "metric" }, formatScore(mean)),
    renderNote(`Mean MOS of ${formatCount(n)} clip${n === 1 ? "" : "s"}`),
    ci_low != null && renderNote(`95% interval ${formatScore(ci_low)}–${formatScore(ci_high)}`));
}

// Draws a bar for each clip's difference, in descending order, over the band of ties.
function renderDifferenceChart({ a, b, differences }, tieMargin) {
  const sorted = [...differences].sort((first, second) => second.difference - first.difference);
  const limit = Math.max(sorted[0].difference, -sorted.at(-1).difference, 2 * tieMargin);
  const legend = [
    { name: `${a} is better`, color: getPaletteColor(0) }, { name: "Tie", color: "var(--muted)" }, { name: `${b} is better`, color: getPaletteColor(1) },
  ];
  const getColor = (difference) => legend[Math.abs(difference) <= tieMargin ? 1 : 1 - Math.sign(difference)].color;

  function drawChart(width) {
    const scaleX = createLinearScale(0, sorted.length, PLOT_LEFT, width - PLOT_RIGHT_MARGIN);
    const scaleY = createLinearScale(-limit, limit, DIFFERENCE_PLOT_HEIGHT - 8, 8);
    const barWidth = Math.min(0.85 * (scaleX(1) - scaleX(0)), 48);
    return createSvg("svg", { viewBox: `0 0 ${width} ${DIFFERENCE_PLOT_HEIGHT}`, role: "img", "aria-label": "Difference on each clip" },
      createSvg("rect", {
        class: "band", x: PLOT_LEFT, width: scaleX(sorted.length) - PLOT_LEFT, y: scaleY(tieMargin), height: scaleY(-tieMargin) - scaleY(tieMargin), fill: "var(--text)",
      }),
      drawGridLines([-limit, 0, limit], scaleY, width),
      sorted.map(({ clip, difference }, index) => createSvg("rect", {
        class: "clip-difference", x: scaleX(index + 0.5) - barWidth / 2, width: barWidth, fill: getColor(difference),
        y: scaleY(Math.max(difference, 0)), height: Math.max(Math.abs(scaleY(difference) - scaleY(0)), 1),
      }, createSvg("title", {}, `${clip}: ${formatSigned(difference)}`))));
  }

  return [renderLegend(legend), renderResponsiveChart(drawChart), renderNote("Each bar is one clip. The shaded band is the model's noise.")];
}

function renderExample({ clip, difference, time_s, sides }, systemNames) {
  const renderSide = (side, sideIndex) => {
    const video = videos[side.video_index];
    return createHtml("div", {},
      renderThumbnail({ ...side, title: video.path }),
      createHtml("p", {},
        createHtml("a", { href: `#${video.index}` }, systemNames[sideIndex]), " ",
        createHtml("b", { class: video.word }, formatScore(video.mos)), " ",
        createHtml("span", { class: "muted" }, formatResolution(video)), " ", renderChips(video.causeNames)));
  };
  return createHtml("div", { class: "example" },
    createHtml("p", {}, createHtml("b", {}, clip), " ",
      createHtml("span", { class: "muted" }, `${formatSigned(difference)} · at ${formatTimestamp(time_s)}`)),
    createHtml("div", { class: "grid wide pair" }, sides.map(renderSide)));
}

function renderSystemPair(pair) {
  const statistics = Object.entries(pair.statistics).map(([label, text]) => createHtml("p", {}, createHtml("span", { class: "muted" }, `${label}: `), text));
  return createHtml("div", {},
    renderCard("Result",
      createHtml("p", { class: "verdict" }, pair.verdict_text),
      renderNote(`${pair.a} minus ${pair.b}, on ${formatCount(pair.n)} clip${pair.n === 1 ? "" : "s"}`),
      statistics,
      pair.n > 0 && renderDifferenceChart(pair, report.systems.tie_margin)),
    pair.n > 0 && renderCard("The clips that differ most",
      pair.examples.length ? pair.examples.map((example) => renderExample(example, [pair.a, pair.b])) : renderNote("Every clip is a tie.")));
}

// With three or more systems, one pair is shown at a time.
function renderSystemPairs(pairs) {
  const container = createHtml("div", {});
  const showSelectedPair = () => {
    container.replaceChildren(renderSystemPair(pairs[pairSelect.selectedIndex]));
    saveViewState({ pair: pairSelect.selectedIndex || "" });
  };
  const pairSelect = createHtml("select", { "aria-label": "Pair", change: showSelectedPair },
    pairs.map(({ a, b }) => createHtml("option", {}, `${a} minus ${b}`)));
  pairSelect.selectedIndex = getSavedIndex("pair", pairs.length);
  showSelectedPair();
  return [
    pairs.length > 1 && renderCard("Pairs",
      pairs.map((pair) => createHtml("p", {}, createHtml("span", { class: "muted" }, `${pair.a} and ${pair.b}: `), pair.verdict_text)),
      renderNote("Details of ", pairSelect)),
    container,
  ];
}

function renderSystemsView() {
  const { systems, pairs, unmatched, notes, tie_margin } = report.systems;
  const unmatchedRows = unmatched.map(({ clip, missing_from }) => createHtml("p", {}, createHtml("b", {}, clip), ` is not in ${missing_from.join(", ")}`));
  const incompleteRows = videos
    .filter((video) => video.status !== "ok")
    .map((video) => createHtml("p", {}, createHtml("b", {}, video.path), ` ${video.status}: ${video.message}`));
  const list = createVideoList(videos, { direction: -1 });
  list.updateRows();
  return [
    createHtml("h1", {}, `${systems.length} systems compared`),
    renderNote(`A difference of ${tie_margin} or less is within the model's noise, and is a tie.`),
    notes.map(renderWarning),
    createHtml("div", { class: "grid" }, systems.map(renderSystemCard)),
    renderSystemPairs(pairs),
    unmatchedRows.length > 0 && renderCard("Unmatched", renderCollapsibleRows(unmatchedRows, MAX_VISIBLE_CLIPS)),
    incompleteRows.length > 0 && renderCard("Not read in full, and excluded", renderCollapsibleRows(incompleteRows, MAX_VISIBLE_CLIPS)),
    list.element,
  ];
}

// Draws each figure that the page has a place for, and again when its width changes.

const figures = {
  bars: drawComposition,
  boxes: drawBoxes,
  detail: drawDetail,
  fit: drawFit,
  accuracy: drawAccuracy,
  separation: (node) => drawHeat(node, data.separation, "Differences between cell types", 1),
  "signature-heat": (node) => drawHeat(node, data.signatures, "Signature genes", 0),
  learned: (node) => drawHeat(node, data.learned, "Methylation of each cell type", 0),
};

let drawnWidth = null;
function drawFigures() {
  if (drawnWidth === document.querySelector("main").clientWidth) return;
  drawnWidth = document.querySelector("main").clientWidth;
  for (const [id, draw] of Object.entries(figures)) if (byId(id)) draw(byId(id));
}

definePatterns();
if (byId("legend")) drawLegend();
if (byId("table")) {
  listing.open = everySample.find(isSolved) ?? 0;
  drawTableHead();
  listSamples();
  byId("search").addEventListener("input", listSamples);
  byId("troubled")?.addEventListener("change", listSamples);
  byId("previous").addEventListener("click", () => showPage(listing.page - 1));
  byId("next").addEventListener("click", () => showPage(listing.page + 1));
}
byId("grouping")?.addEventListener("change", (event) => {
  view.grouping = data.groupings[event.target.selectedIndex];
  drawComposition();
  drawBoxes();
});
byId("shape")?.addEventListener("change", drawComposition);
byId("download").addEventListener("click", download);
addEventListener("resize", drawFigures);
drawFigures();

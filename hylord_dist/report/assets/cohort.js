// The cohort's composition, and each cell type's spread in each group.

const TIP_TYPES = 8;
const BOLD = 1.15; // How much wider bold text is.
const view = { grouping: data.groupings[0], alone: null };
const shownTypes = () => (view.alone ? [view.alone] : data.types);
const isSolved = (sample) => !data.problems[sample];
const meanShare = (bar, type) =>
  bar.reduce((sum, sample) => sum + share(sample, type), 0) / bar.length;

/** The largest types of a bar, and the one that is `pointed` at. */
function barTip(bar, pointed) {
  const more = bar.length > 1 ? ` and ${number(bar.length - 1)} more` : "";
  const heading = html("b", {}, html("bdi", {}, data.samples[bar[0]]), more);
  if (!isSolved(bar[0])) return [heading, html("div", {}, verdict(bar[0]))];
  const flagged = bar.filter((sample) => data.flags[sample]);
  const warning = more
    ? html("span", { class: "flagged" }, `▲ ${flagged.length} flagged`)
    : verdict(bar[0]);
  const rows = data.types
    .map((type) => [type, meanShare(bar, type)])
    .sort((a, b) => b[1] - a[1])
    .filter(([type], rank) => rank < TIP_TYPES || type === pointed)
    .map(([type, value]) =>
      html(
        "div",
        { class: type === pointed ? "key pointed" : "key" },
        ...key(type, percent(value)),
      ),
    );
  return [heading, html("div", {}, flagged.length ? warning : ""), ...rows];
}

/** Each bar with its left edge, and each group with its span. */
function placeBars(groups, left, right) {
  const count = groups.reduce((sum, group) => sum + group.bars.length, 0);
  const gap = Math.min(14, (right - left) / 8 / groups.length);
  const step = Math.min((right - left - gap * (groups.length - 1)) / count, 160);
  const bars = [];
  const spans = groups.map((group, index) => {
    const start = left + bars.length * step + index * gap;
    bars.push(...group.bars.map((samples, place) => ({ samples, x: start + place * step })));
    return { group, start, width: group.bars.length * step };
  });
  return { bars, spans, step };
}

/** Draws the stacks, and returns a function that finds a bar's cell type at a height. */
function drawStacks(figure, bars, { left, right, top, bottom, step, inset }) {
  const most = view.alone ? largest(bars.map((bar) => meanShare(bar.samples, view.alone))) : 1;
  const y = scale(0, most, bottom, top);
  figure.append(...levelGrid(y, left, right, roundPercent));
  const floors = bars.map(() => 0);
  for (const type of shownTypes()) {
    const labels = svg("g", { fill: type.ink });
    const boxes = bars.map(({ samples, x }, index) => {
      const value = meanShare(samples, type);
      const [low, high] = [y(floors[index]), y((floors[index] += value))];
      if (step > 52 && low - high > 15 && !type.hatch) {
        labels.append(inside(x + step / 2, (low + high) / 2, percent(value)));
      }
      return box(x + inset, high, step - 2 * inset, low - high);
    });
    const shape = { d: boxes.join(""), fill: type.fill, "shape-rendering": "crispEdges" };
    figure.append(svg("path", { ...shape, class: "band" }), labels);
  }
  return (samples, height) => {
    let sum = 0;
    return shownTypes().find((type) => y((sum += meanShare(samples, type))) <= height);
  };
}

/** The same as a heat map, in which a cell type is known by its named row and not by a colour. */
function drawRows(figure, bars, { left, right, top, bottom, step }) {
  const rise = (bottom - top) / data.types.length;
  const values = data.types.map((type) => bars.map((bar) => meanShare(bar.samples, type)));
  const most = largest(values.flat()) || 1;
  const cells = data.types.flatMap((type, row) => {
    const y = top + row * rise;
    figure.append(rowName(left - 8, y + rise / 2, type.name, left - 10));
    return bars.map(({ x }, column) => {
      const value = values[row][column];
      // A square root lets rare cell types show beside common ones.
      return {
        x,
        y,
        darkness: Math.sqrt(Math.abs(value) / most),
        label: step > 48 && percent(value),
      };
    });
  });
  figure.append(
    ...shadedCells(cells, step, rise - 1),
    ...shadeKey(right + 12, top, (darkness) => percent(most * darkness ** 2, 0)),
  );
  return (samples, height) => data.types[Math.floor((height - top) / rise)];
}

function drawComposition() {
  const { field, groups } = view.grouping;
  const asRows = byId("shape").value === "rows";
  byId("legend").hidden = byId("legend-note").hidden = asRows;
  const [width, count] = [byId("bars").clientWidth, data.types.length];
  const left = asRows
    ? widest(
        data.types.map((type) => type.name),
        width / 5,
      ) + 10
    : 44;
  const height = asRows ? Math.max(count * 15, 200) : count > 12 ? 400 : 300;
  const { bars, spans, step } = placeBars(groups, left, width - (asRows ? 66 : 2));
  const right = spans.at(-1).start + spans.at(-1).width;
  const titles = groups.map((group) => `${group.name} (${number(group.size)})`);
  const upright = spans.some(
    (span, index) => span.width < Math.min(widthOf(titles[index]) * BOLD, 110),
  );
  const top = field === null ? 10 : 30 + (upright ? widest(titles, 130) * BOLD - 12 : 0);
  const bottom = top + height;
  const named = data.named && step >= 11;
  const nameWidth = widest(data.samples, 150);
  const level = nameWidth < step - 6;
  const footer = 22 + (!named ? 0 : level ? 10 : nameWidth + 4);
  const figure = picture(width, bottom + footer, "Each sample's cell types");
  const inset = step > 8 && !asRows ? Math.min(step * 0.07, 5) : 0;
  const solved = bars.filter((bar) => isSolved(bar.samples[0]));
  const frame = { left, right, top, bottom, step, inset };
  const typeAt = (asRows ? drawRows : drawStacks)(figure, solved, frame);

  for (const { samples, x } of bars) {
    const middle = x + step / 2;
    const flagged = samples.filter((sample) => data.flags[sample]);
    if (!isSolved(samples[0])) {
      const blank = box(x + inset, top, step - 2 * inset, height);
      figure.append(svg("path", { d: blank, fill: data.colours.muted, opacity: 0.6 }));
      figure.append(text(middle, bottom + 8, "×", "middle", { class: "failed" }));
    } else if (flagged.length) {
      const d = triangle(middle, bottom + 8, Math.min(Math.max(step / 2, 2.5), 4.5));
      figure.append(svg("path", { d, fill: data.colours.flagged }));
    }
    if (named) {
      const name = shortened(data.samples[samples[0]], nameWidth);
      figure.append(
        level ? text(middle, bottom + 22, name, "middle") : upended(middle, bottom + 18, name),
      );
    }
    const click = () => openSample(flagged[0] ?? samples[0], true);
    const target = { x: x + inset, y: top, width: step - 2 * inset, height, class: "target" };
    const describe = (event) => barTip(samples, typeAt(samples, pointerIn(figure, event)[1]));
    figure.append(svg("rect", { ...target, click, ...tip(describe) }));
  }

  for (const [index, { start, width: span }] of field === null ? [] : spans.entries()) {
    const [x, base] = [start + span / 2, top - 18];
    const label = upright
      ? upended(x, base + 6, shortened(titles[index], 130), "start")
      : text(x, base, shortened(titles[index], span / BOLD), "middle");
    label.classList.add("strong");
    label.append(svg("title", {}, titles[index]));
    figure.append(label, line(start + inset, top - 7, start + span - inset, top - 7, "rule"));
  }
  byId("bars").replaceChildren(figure);
  byId("bar-size")?.replaceChildren(number(largest(bars.map((bar) => bar.samples.length))));
}

function drawLegend() {
  const buttons = data.types.map((type) => {
    const click = () => {
      view.alone = view.alone === type ? null : type;
      buttons.forEach((button, place) => (button.ariaPressed = data.types[place] === view.alone));
      drawComposition();
    };
    const attributes = { class: "key", type: "button", "aria-pressed": false, click };
    return html("button", attributes, ...key(type, percent(type.mean)));
  });
  byId("legend").replaceChildren(...buttons);
}

function groupTip(group, quartiles) {
  const [least, low, median, high, most] = quartiles.map((value) => percent(value));
  return [
    html("b", {}, group.name),
    html("div", {}, `Median ${median}`),
    html("div", {}, `Middle half ${low} to ${high}`),
    html("div", {}, `All ${least} to ${most}`),
  ];
}

function drawBoxes() {
  const { field, groups } = view.grouping;
  const width = panelWidth(
    byId("boxes"),
    Math.max(190, 50 + 20 * groups.length),
    data.types.length,
  );
  const [left, top, bottom] = [44, 12, 132];
  const step = (width - left) / groups.length;
  const half = Math.min(step * 0.3, 20);
  const nameWidth = widest(
    groups.map((group) => group.name),
    90,
  );
  const level = nameWidth < step - 4;
  const names = groups.map((group) => shortened(group.name, nameWidth));
  const height = bottom + (field === null ? 8 : level ? 22 : nameWidth + 12);

  const panels = data.types.map((type) => {
    const figure = picture(width, height, `The spread of ${type.name}`);
    const y = scale(
      0,
      largest(groups.map((group) => group.quartiles[type.column][4])),
      bottom,
      top,
      4,
    );
    figure.append(...levelGrid(y, left, width, roundPercent));
    for (const [index, group] of groups.entries()) {
      const x = left + (index + 0.5) * step;
      figure.append(
        level ? text(x, bottom + 12, names[index], "middle") : upended(x, bottom + 6, names[index]),
      );
      const quartiles = group.quartiles[type.column];
      if (quartiles[0] === null) continue;
      const [least, low, median, high, most] = quartiles.map(y);
      const outline = box(x - half, high, 2 * half, low - high);
      const marks = `M${x} ${least}V${low}M${x} ${high}V${most}M${x - half} ${median}h${2 * half}`;
      const samples = data.pooled ? [] : group.bars.flat().filter(isSolved);
      // The golden ratio scatters the dots evenly, and the same way every time.
      const dots = samples.map((sample) =>
        dot(x + half * 1.4 * (((sample * 0.618) % 1) - 0.5), y(share(sample, type)), 1.8),
      );
      const target = {
        x: x - step / 2,
        y: top,
        width: step,
        height: bottom - top,
        fill: "transparent",
      };
      figure.append(
        svg("path", { d: outline, fill: type.colour, "fill-opacity": 0.45, stroke: type.colour }),
        svg("path", { d: marks, class: "rule" }),
        svg("path", { d: dots.join(""), opacity: 0.6 }),
        svg("rect", { ...target, ...tip(() => groupTip(group, quartiles)) }),
      );
    }
    return panel(type, figure, width);
  });
  byId("boxes").replaceChildren(...panels);
}

// The cohort's composition, and each cell type's spread in each group.

const TIP_TYPES = 8;
const view = { grouping: data.groupings[0], alone: null };
const shownTypes = () => (view.alone ? [view.alone] : data.types);
const isSolved = (sample) => !data.problems[sample];
const meanShare = (bar, type) =>
  bar.reduce((sum, sample) => sum + share(sample, type), 0) / bar.length;

/** The largest types of a bar, and the one at `level`, which is under the pointer. */
function barTip(bar, level) {
  const more = bar.length > 1 ? ` and ${number(bar.length - 1)} more` : "";
  const heading = html("b", {}, html("bdi", {}, data.samples[bar[0]]), more);
  if (!isSolved(bar[0])) return [heading, html("div", {}, verdict(bar[0]))];
  const flagged = bar.filter((sample) => data.flags[sample]);
  const warning = more ? html("span", { class: "flagged" }, `▲ ${flagged.length} flagged`) : verdict(bar[0]);
  const shares = shownTypes().map((type) => [type, meanShare(bar, type)]);
  const pointed = shares.find(([, value]) => (level -= value) <= 0)?.[0];
  const rows = shares
    .sort((a, b) => b[1] - a[1])
    .filter(([type], rank) => rank < TIP_TYPES || type === pointed)
    .map(([type, value]) =>
      html("div", { class: type === pointed ? "key pointed" : "key" }, ...key(type, percent(value))));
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

function drawComposition() {
  const { field, groups } = view.grouping;
  const [width, left, height] = [byId("bars").clientWidth, 44, data.types.length > 12 ? 400 : 300];
  const { bars, spans, step } = placeBars(groups, left, width - 2);
  const titles = groups.map((group) => `${group.name} (${number(group.size)})`);
  const upright = spans.some((span, index) => span.width < Math.min(widthOf(titles[index]) * 1.15, 110));
  const top = field === null ? 10 : 30 + (upright ? widest(titles, 130) : 0);
  const bottom = top + height;
  const named = data.named && step >= 11;
  const nameWidth = widest(data.samples, 150);
  const level = nameWidth < step - 6;
  const footer = 22 + (!named ? 0 : level ? 10 : nameWidth + 4);
  const figure = picture(width, bottom + footer, "Stacked bars of each sample's cell types");

  const solved = bars.filter((bar) => isSolved(bar.samples[0]));
  const most = view.alone ? largest(solved.map((bar) => meanShare(bar.samples, view.alone))) : 1;
  const y = scale(0, most, bottom, top);
  const inset = step > 8 ? Math.min(step * 0.07, 5) : 0;
  figure.append(...levelGrid(y, left, spans.at(-1).start + spans.at(-1).width, roundPercent));
  const levelAt = (event) => (bottom - pointerIn(figure, event)[1]) / (bottom - y(1));
  const floors = solved.map(() => 0);
  for (const type of shownTypes()) {
    const labels = svg("g", { fill: type.ink });
    const boxes = solved.map(({ samples, x }, index) => {
      const value = meanShare(samples, type);
      const [low, high] = [y(floors[index]), y((floors[index] += value))];
      if (step > 52 && low - high > 15 && !type.hatch) {
        labels.append(text(x + step / 2, (low + high) / 2, percent(value), "middle", { class: "inside" }));
      }
      return box(x + inset, high, step - 2 * inset, low - high);
    });
    const shape = { d: boxes.join(""), fill: type.fill, "shape-rendering": "crispEdges" };
    figure.append(svg("path", { ...shape, class: "band" }), labels);
  }

  for (const { samples, x } of bars) {
    const middle = x + step / 2;
    const flagged = samples.filter((sample) => data.flags[sample]);
    if (!isSolved(samples[0])) {
      const blank = box(x + inset, top, step - 2 * inset, height);
      figure.append(svg("path", { d: blank, fill: data.colours.muted, opacity: 0.35 }));
      figure.append(text(middle, bottom + 8, "×", "middle", { class: "failed" }));
    } else if (flagged.length) {
      const d = triangle(middle, bottom + 8, Math.min(Math.max(step / 2, 2.5), 4.5));
      figure.append(svg("path", { d, fill: data.colours.flagged }));
    }
    if (named) {
      const name = shortened(data.samples[samples[0]], nameWidth);
      figure.append(level ? text(middle, bottom + 22, name, "middle") : slanted(middle, bottom + 18, name, 90));
    }
    const click = () => openSample(flagged[0] ?? samples[0], true);
    const target = { x: x + inset, y: top, width: step - 2 * inset, height, class: "target" };
    figure.append(svg("rect", { ...target, click, ...tip((event) => barTip(samples, levelAt(event))) }));
  }

  for (const [index, { start, width: span }] of field === null ? [] : spans.entries()) {
    const [x, base] = [start + span / 2, top - 18];
    const label = upright
      ? text(x, base + 6, shortened(titles[index], 130), "start", { transform: `rotate(-90 ${x} ${base + 6})` })
      : text(x, base, shortened(titles[index], span / 1.15), "middle");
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
  const width = panelWidth(byId("boxes"), Math.max(190, 50 + 20 * groups.length), data.types.length);
  const [left, top, bottom] = [44, 12, 132];
  const step = (width - left) / groups.length;
  const half = Math.min(step * 0.3, 20);
  const nameWidth = widest(groups.map((group) => group.name), 90);
  const level = nameWidth < step - 4;
  const names = groups.map((group) => shortened(group.name, nameWidth));
  const height = bottom + (field === null ? 8 : level ? 22 : nameWidth + 12);

  const panels = data.types.map((type) => {
    const figure = picture(width, height, `The spread of ${type.name}`);
    const y = scale(0, largest(groups.map((group) => group.quartiles[type.column][4])), bottom, top, 4);
    figure.append(...levelGrid(y, left, width, roundPercent));
    for (const [index, group] of groups.entries()) {
      const x = left + (index + 0.5) * step;
      figure.append(level ? text(x, bottom + 12, names[index], "middle") : slanted(x, bottom + 6, names[index], 90));
      const quartiles = group.quartiles[type.column];
      if (quartiles[0] === null) continue;
      const [least, low, median, high, most] = quartiles.map(y);
      const outline = box(x - half, high, 2 * half, low - high);
      const marks = `M${x} ${least}V${low}M${x} ${high}V${most}M${x - half} ${median}h${2 * half}`;
      const samples = data.pooled ? [] : group.bars.flat().filter(isSolved);
      // The golden ratio scatters the dots evenly, and the same way every time.
      const dots = samples.map((sample) =>
        dot(x + half * 1.4 * (((sample * 0.618) % 1) - 0.5), y(share(sample, type)), 1.8));
      const target = { x: x - step / 2, y: top, width: step, height: bottom - top, fill: "transparent" };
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

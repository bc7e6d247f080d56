// The cell types themselves: heat maps of separation and signature genes, and learned profiles.

function shade(fraction) {
  const stops = data.colours.shades;
  const place = Math.min(Math.max(fraction, 0), 0.999) * (stops.length - 1);
  const [from, to] = stops.slice(Math.floor(place));
  return `color-mix(in srgb, ${to} ${Math.round(100 * (place % 1))}%, ${from})`;
}

function drawHeat(container, { rows, columns, values }, label, digits) {
  const left = widest(rows, 170) + 10;
  const fitting = Math.floor((container.clientWidth - left - 80) / columns.length);
  const step = Math.min(Math.max(fitting, 12), 50);
  const rise = Math.min(Math.max(step * 0.7, 14), 34);
  const [right, bottom] = [left + step * columns.length, rise * rows.length];
  const nameWidth = widest(columns, 130);
  const figure = picture(right + 70, Math.max(bottom + nameWidth + 12, 120), label);
  const most = largest(values.flat()) || 1;
  const format = (value) => (100 * value).toFixed(digits);
  // One path for each shade keeps hundreds of cell types quick.
  const paths = new Map();
  const numbers = [];
  for (const [row, name] of rows.entries()) {
    const y = (row + 0.5) * rise;
    figure.append(text(left - 8, y, shortened(name, left - 10), "end", { class: "name" }));
    for (const [column, value] of values[row].entries()) {
      if (value === null) continue;
      const [x, fill] = [left + column * step, shade(value / most)];
      paths.set(fill, (paths.get(fill) ?? "") + box(x, y - rise / 2, step - 1, rise - 1));
      if (step < 32) continue;
      const ink = { fill: value / most > 0.72 ? "white" : "black" };
      numbers.push(svg("g", ink, text(x + step / 2, y, format(value), "middle", { class: "inside" })));
    }
  }
  figure.append(...[...paths].map(([fill, d]) => svg("path", { d, fill })), ...numbers);
  for (const [column, name] of columns.entries()) {
    figure.append(slanted(left + (column + 0.5) * step, bottom + 6, shortened(name, nameWidth), 90));
  }
  for (let level = 0; level < 20; level++) {
    figure.append(svg("path", { d: box(right + 14, 101 - 5 * level, 10, 5), fill: shade(level / 19) }));
  }
  figure.append(text(right + 29, 9, format(most)), text(right + 29, 103, "0"));
  const describe = (event) => {
    const [x, y] = pointerIn(figure, event);
    const [row, column] = [Math.floor(y / rise), Math.floor((x - left) / step)];
    const value = values[row]?.[column];
    if (value == null) return [];
    return [html("div", {}, rows[row]), html("div", {}, columns[column]), html("b", {}, format(value))];
  };
  container.replaceChildren(filled(figure, tip(describe), []));
}

function drawHistograms() {
  const width = panelWidth(byId("histograms"), 260, data.histograms.length);
  const panels = data.histograms.map(([name, shares]) => {
    const type = data.types.find((entry) => entry.name === name) ?? { name, fill: data.colours.muted };
    const figure = picture(width, 164, `The levels of ${name}`);
    const [x, y] = [scale(0, 1, 44, width - 18), scale(0, largest(shares), 140, 12, 4)];
    const step = x(1 / shares.length) - x(0);
    const bars = shares.map((value, bin) => box(x(0) + bin * step, y(value), step - 1, y(0) - y(value)));
    figure.append(
      ...levelGrid(y, x(0), x(1), roundPercent),
      ...uprightGrid(x, y(0), y(0), roundPercent),
      svg("path", { d: bars.join(""), fill: type.fill }),
    );
    return panel(type, figure, width);
  });
  byId("histograms").replaceChildren(...panels);
}

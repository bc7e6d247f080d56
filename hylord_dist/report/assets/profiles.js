// The cell types themselves: heat maps of separation and signature genes, and learned profiles.

function drawHeat(container, { rows, columns, values }, label, digits) {
  const left = widest(rows, 170) + 10;
  const fitting = Math.floor((container.clientWidth - left - 80) / columns.length);
  const step = Math.min(Math.max(fitting, 12), 50);
  const rise = Math.min(Math.max(420 / rows.length, 15), 34);
  const [right, bottom] = [left + step * columns.length, rise * rows.length];
  const nameWidth = widest(columns, 130);
  const figure = picture(right + 70, Math.max(bottom + nameWidth + 12, 120), label);
  const most = largest(values.flat()) || 1;
  const format = (value) => (100 * value).toFixed(digits);
  const cells = rows.flatMap((name, row) => {
    figure.append(rowName(left - 8, (row + 0.5) * rise, name, left - 10));
    return values[row].flatMap((value, column) => {
      const place = { x: left + column * step, y: row * rise };
      return value === null
        ? []
        : { ...place, darkness: value / most, label: step > 32 && format(value) };
    });
  });
  figure.append(
    ...shadedCells(cells, step - 1, rise - 1),
    ...shadeKey(right + 14, 0, (darkness) => format(darkness * most)),
    ...columns.map((name, column) =>
      upended(left + (column + 0.5) * step, bottom + 6, shortened(name, nameWidth)),
    ),
  );
  const describe = (event) => {
    const [x, y] = pointerIn(figure, event);
    const [row, column] = [Math.floor(y / rise), Math.floor((x - left) / step)];
    const value = values[row]?.[column];
    if (value == null) return [];
    return [
      html("div", {}, rows[row]),
      html("div", {}, columns[column]),
      html("b", {}, format(value)),
    ];
  };
  container.replaceChildren(filled(figure, tip(describe), []));
}

function drawHistograms() {
  const width = panelWidth(byId("histograms"), 260, data.histograms.length);
  const panels = data.histograms.map(([name, shares]) => {
    const type = data.types.find((entry) => entry.name === name) ?? {
      name,
      fill: data.colours.muted,
    };
    const figure = picture(width, 164, `The levels of ${name}`);
    const [x, y] = [scale(0, 1, 44, width - 18), scale(0, largest(shares), 140, 12, 4)];
    const step = x(1 / shares.length) - x(0);
    const bars = shares.map((value, bin) =>
      box(x(0) + bin * step, y(value), step - 1, y(0) - y(value)),
    );
    figure.append(
      ...levelGrid(y, x(0), x(1), roundPercent),
      ...uprightGrid(x, y(0), y(0), roundPercent),
      svg("path", { d: bars.join(""), fill: type.fill }),
    );
    return panel(type, figure, width);
  });
  byId("histograms").replaceChildren(...panels);
}

// The cell types themselves: heat maps of separation, signature genes and learned profiles.

function drawHeat(container, { rows, columns, values, named_columns: named }, label, digits) {
  const left = widest(rows, 170) + 10;
  const fitting = (container.clientWidth - left - 72) / columns.length;
  const step = named ? Math.min(Math.max(Math.floor(fitting), 12), 50) : fitting;
  const rise = Math.min(Math.max(420 / rows.length, 15), 34);
  const [right, bottom] = [left + step * columns.length, rise * rows.length];
  const nameWidth = named ? widest(columns, 130) : 0;
  const figure = picture(right + 70, Math.max(bottom + nameWidth + 12, 120), label);
  const most = largest(values.flat()) || 1;
  const format = (value) => (100 * value).toFixed(digits);
  const cells = rows.flatMap((name, row) => {
    figure.append(rowName(left - 8, (row + 0.5) * rise, name, left - 10));
    return values[row].flatMap((value, column) => {
      const place = { x: left + column * step, y: row * rise };
      return value === null
        ? []
        : { ...place, darkness: value / most, label: named && step > 32 && format(value) };
    });
  });
  figure.append(
    ...shadedCells(cells, named ? step - 1 : step, rise - 1),
    ...shadeKey(right + 14, 0, (darkness) => format(darkness * most)),
    ...(named ? columns : []).map((name, column) =>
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

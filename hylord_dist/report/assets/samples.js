// The table of samples, one sample in detail, and every sample's fit.

const PAGE_SIZE = 10;
const everySample = data.samples.map((_, sample) => sample);
const listing = { rows: everySample, page: 0, open: 0, sortBy: null, descending: false };
const collator = new Intl.Collator("en", { numeric: true });

function verdict(sample) {
  const [problem, flag] = [data.problems[sample], data.flags[sample]];
  if (problem) return html("span", { class: "failed", title: problem }, `× ${problem}`);
  return flag
    ? html("span", { class: "flagged", title: flag }, `▲ ${flag}`)
    : html("span", {}, "ok");
}

function strip(sample) {
  const figure = picture(130, 14, "Composition");
  let x = 0;
  for (const type of isSolved(sample) ? data.types : []) {
    const width = 130 * share(sample, type);
    figure.append(svg("rect", { x, width: Math.max(width, 0), height: 14, fill: type.fill }));
    x += width;
  }
  return figure;
}

/** A column shows each sample's `value` in its `format`, unless it has a `cell` of its own. */
const columns = [
  { name: "Sample", value: (sample) => data.samples[sample] },
  { name: "Status", value: (s) => data.problems[s] || data.flags[s] || null, cell: verdict },
  { name: "Composition", cell: strip },
  ...data.metadata.slice(0, 3).map(([name, values]) => ({ name, value: (s) => values[s] })),
  ...data.types.map((type) => ({
    name: type.name,
    value: (sample) => (isSolved(sample) ? share(sample, type) : null),
    format: percent,
  })),
  ...(data.fit ?? []).map(([name, , values]) => ({
    name,
    value: (s) => values[s],
    format: number,
  })),
];

function listSamples() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const troubled = byId("troubled")?.checked;
  const matches = (sample) => {
    const trouble = data.problems[sample] || data.flags[sample];
    const texts = [
      data.samples[sample],
      trouble,
      ...data.metadata.map(([, values]) => values[sample]),
    ];
    const all = texts.join("\n").toLowerCase();
    return (!troubled || trouble) && words.every((word) => all.includes(word));
  };
  listing.rows = everySample.filter(matches);
  if (listing.sortBy) {
    const { value, format } = listing.sortBy;
    const compare = format ? (a, b) => a - b : collator.compare;
    const sign = listing.descending ? -1 : 1;
    listing.rows.sort((first, second) => {
      const [a, b] = [value(first), value(second)];
      return a === null || b === null ? (a === null) - (b === null) : sign * compare(a, b);
    });
  }
  showPage(0);
}

function drawTableHead() {
  const heads = columns.map((column) => {
    const click = () => {
      listing.descending = listing.sortBy === column ? !listing.descending : Boolean(column.format);
      listing.sortBy = column;
      const order = listing.descending ? "descending" : "ascending";
      heads.forEach((head, place) => (head.ariaSort = columns[place] === column ? order : null));
      listSamples();
    };
    const label = column.value
      ? html("button", { type: "button", click }, column.name)
      : column.name;
    return html("th", { class: column.format && "number", title: column.name }, label);
  });
  byId("table").tHead.append(html("tr", {}, ...heads));
}

function showPage(page) {
  listing.page = page;
  const [first, total] = [page * PAGE_SIZE, listing.rows.length];
  const rows = listing.rows.slice(first, first + PAGE_SIZE).map((sample) => {
    const cells = columns.map(({ value, format = String, cell }) =>
      html(
        "td",
        { class: format === String ? null : "number" },
        cell ? cell(sample) : format(value(sample)),
      ),
    );
    const click = () => openSample(sample, false);
    const keydown = (event) => event.key === "Enter" && click();
    const state = { "data-sample": sample, "aria-current": sample === listing.open };
    return html("tr", { tabindex: 0, click, keydown, ...state }, ...cells);
  });
  byId("table").tBodies[0].replaceChildren(...rows);
  byId("shown").textContent = total
    ? `${number(first + 1)} to ${number(first + rows.length)} of ${number(total)}`
    : "No sample matches";
  byId("previous").disabled = page === 0;
  byId("next").disabled = first + PAGE_SIZE >= total;
  byId("previous").hidden = byId("next").hidden = total <= PAGE_SIZE;
}

function openSample(sample, fromFigure) {
  listing.open = sample;
  const place = listing.rows.indexOf(sample);
  if (fromFigure && place >= 0) showPage(Math.floor(place / PAGE_SIZE));
  for (const row of byId("table").tBodies[0].rows) row.ariaCurrent = +row.dataset.sample === sample;
  drawDetail();
  byId("tip").hidden = true;
  if (fromFigure) byId("detail").scrollIntoView({ block: "nearest" });
}

function drawDetail() {
  const sample = listing.open;
  byId("detail")
    .querySelector("h3")
    .replaceChildren(html("bdi", {}, data.samples[sample]), verdict(sample));
  const facts = [...data.metadata.map(([name, values]) => [name, "", values]), ...data.measures]
    .filter(([, , values]) => values[sample] !== null && values[sample] !== "")
    .flatMap(([name, meaning, values]) => [
      html("dt", { title: meaning || null }, name),
      html("dd", {}, typeof values[sample] === "number" ? number(values[sample]) : values[sample]),
    ]);
  byId("facts").replaceChildren(...facts);
  const has = (name) => data.types.some((type) => extra(name, sample, type) !== null);
  const notes = [
    has("lower") ? "Whiskers and brackets are 95% intervals." : "This estimate has no intervals.",
    has("spread") ? "± is the standard deviation over the method's settings." : "",
    has("true_proportion") ? "A diamond is the truth." : "",
  ];
  const solved = isSolved(sample);
  byId("interval-note").textContent = solved ? notes.join(" ") : "This sample has no estimate.";
  byId("intervals").replaceChildren(solved ? intervalFigure(sample) : "");
}

function intervalFigure(sample) {
  const rows = data.types
    .map((type) => {
      const [lower, upper, spread, truth] = ["lower", "upper", "spread", "true_proportion"].map(
        (name) => extra(name, sample, type),
      );
      const doubt = spread === null ? "" : `± ${(100 * spread).toFixed(1)}`;
      const range = lower === null ? doubt : `[${percent(lower)}, ${percent(upper)}]`;
      return { type, value: share(sample, type), lower, upper, truth, range };
    })
    .sort((a, b) => b.value - a.value);
  const width = byId("intervals").clientWidth;
  const step = rows.length > 12 ? 19 : 28;
  const nameWidth = widest(
    data.types.map((type) => type.name),
    width / 3,
  );
  const right =
    width -
    widest(
      rows.map((row) => row.range),
      200,
    ) -
    66;
  const bottom = rows.length * step + 2;
  const most = largest(rows.flatMap((row) => [row.value, row.upper, row.truth]));
  const x = scale(0, most, nameWidth + 12, right, width > 500 ? 5 : 2);
  const figure = picture(width, bottom + 20, "The sample's proportions");
  figure.append(...uprightGrid(x, 0, bottom, roundPercent));
  for (const [place, { type, value, lower, upper, truth, range }] of rows.entries()) {
    const y = (place + 0.5) * step;
    figure.append(
      rowName(nameWidth + 2, y, type.name, nameWidth),
      svg("path", { d: box(x(0), y - step * 0.35, x(value) - x(0), step * 0.7), fill: type.fill }),
      text(right + 54, y, percent(value), "end", { class: "strong" }),
      text(right + 62, y, range),
    );
    if (lower !== null) {
      const d = `M${x(lower)} ${y - 4}v8m0-4H${x(upper)}m0-4v8`;
      const halo = {
        d,
        fill: "none",
        stroke: "white",
        "stroke-width": 3,
        "stroke-linecap": "square",
      };
      figure.append(svg("path", halo), svg("path", { d, class: "rule interval" }));
    }
    if (truth !== null) {
      figure.append(
        svg("path", { d: `M${x(truth)} ${y - 4}l4 4l-4 4l-4-4z`, fill: "white", stroke: "black" }),
      );
    }
  }
  return figure;
}

/** Axes for `points`, which have `x`, `y`, a `sample` and maybe a cell `type`. */
function scatter(container, points, labels, format, square) {
  const [width, left, top, bottom] = [container.clientWidth, 72, 10, 280];
  const [xs, ys] = [points.map((point) => point.x), points.map((point) => point.y)];
  const range = (values) => [-largest(values.map((value) => -value)), largest(values)];
  const x = scale(...range(square ? xs.concat(ys) : xs), left, width - 34, width > 500 ? 5 : 3);
  const y = scale(...range(square ? xs.concat(ys) : ys), bottom, top);
  const figure = picture(width, bottom + 42, labels.join(" against "));
  figure.append(
    ...levelGrid(y, left, width - 34, format),
    ...uprightGrid(x, top, bottom, format),
    text((left + width - 34) / 2, bottom + 32, labels[0], "middle"),
    upended(9, (top + bottom) / 2, labels[1], "middle"),
  );
  const nearest = (event) => {
    const [px, py] = pointerIn(figure, event);
    let [best, least] = [null, 14];
    for (const point of points) {
      const distance = Math.hypot(x(point.x) - px, y(point.y) - py);
      if (distance < least) [best, least] = [point, distance];
    }
    return best;
  };
  const describe = (event) => {
    const point = nearest(event);
    if (!point) return [];
    const lines = [point.type?.name ?? verdict(point.sample)];
    lines.push(`${labels[0]} ${format(point.x)}`, `${labels[1]} ${format(point.y)}`);
    return [
      html("b", {}, data.samples[point.sample]),
      ...lines.map((entry) => html("div", {}, entry)),
    ];
  };
  const click = (event) =>
    byId("table") && nearest(event) && openSample(nearest(event).sample, true);
  container.replaceChildren(filled(figure, { click, ...tip(describe) }, []));
  const radius = points.length > 500 ? 1.6 : 3.5;
  // Thousands of points share a pixel, and one mark does for them all.
  const mark = (chosen, shape, fill, size = radius) => {
    const shapes = new Set(
      chosen.map((point) => shape(Math.round(x(point.x)), Math.round(y(point.y)), size)),
    );
    figure.append(svg("path", { d: [...shapes].join(""), fill, opacity: 0.8 }));
  };
  return { figure, x, y, mark };
}

function drawFit() {
  const [[xLabel, , xs], [yLabel, , ys]] = data.fit;
  const points = everySample
    .map((sample) => ({ sample, x: xs[sample], y: ys[sample] }))
    .filter((point) => isSolved(point.sample) && point.x !== null && point.y !== null);
  const { mark } = scatter(byId("fit"), points, [xLabel, yLabel], number, false);
  mark(
    points.filter((point) => !data.flags[point.sample]),
    dot,
    data.colours.shades.at(-1),
  );
  mark(
    points.filter((point) => data.flags[point.sample]),
    triangle,
    data.colours.flagged,
    4,
  );
}

function drawAccuracy() {
  const byType = data.types.map((type) =>
    everySample
      .map((sample) => ({
        sample,
        type,
        x: extra("true_proportion", sample, type),
        y: share(sample, type),
      }))
      .filter((point) => isSolved(point.sample) && point.x !== null),
  );
  const format = (value) => roundPercent(+value.toFixed(4));
  const { figure, x, y, mark } = scatter(
    byId("accuracy"),
    byType.flat(),
    ["True", "Estimated"],
    format,
    true,
  );
  const end = Math.min(x.ticks.at(-1), y.ticks.at(-1));
  figure.append(line(x(0), y(0), x(end), y(end), "rule"));
  byType.forEach((points, place) => mark(points, dot, data.types[place].colour));
}

function download() {
  const rows = data.millionths.map((values, sample) => {
    const cells = values.map((value) => (value === null ? "NA" : Math.abs(value / 1e6).toFixed(6)));
    return `${data.cells.samples[sample]}\t${cells.join("\t")}\n`;
  });
  const table = new Blob([data.cells.header, ...rows], { type: "text/tab-separated-values" });
  html("a", { href: URL.createObjectURL(table), download: "proportions.tsv" }).click();
}

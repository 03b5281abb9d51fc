// The card for the selected vessel or node.

import { h } from "./dom.js";
import * as f from "./format.js";

export const figures = (pairs) =>
  h("dl", Object.entries(pairs).map(([name, value]) => h("div", h("dt", name), h("dd", value))));

export const table = (heads, rows) =>
  h("table", h("tr", heads.map((head) => h("th", head))),
    rows.map((row) => h("tr", row.map((cell) => h("td", cell)))));

const heading = (title, subtitle) => [
  h("button.close", { "data-kind": "", "aria-label": "Close" }, "×"),
  h("h2", title),
  h("p.note", subtitle.filter(Boolean).join(" · ")),
];

export function vesselCard(picture, { id, detail }) {
  const vessel = picture.vessels.get(id);
  if (!vessel) {
    const silence = `Not heard for over ${f.span(picture.outline.limits.gone_ms)}`;
    return heading(`MMSI ${id.split("-")[0]}`, [silence]);
  }
  const forecast = picture.forecastOf(vessel);
  const arrivals = picture.arrivals.filter(({ track }) => track === id);
  const steps = [10, 20, 30].filter((step) => step <= forecast?.lon.length);
  return [
    heading(f.vesselName(vessel), [
      vessel.name && `MMSI ${vessel.mmsi}`,
      f.shipType(vessel.ship_type),
      vessel.length && f.distance(vessel.length),
      vessel.moving ? "Under way" : "At rest",
    ]),
    figures({
      Speed: f.number(vessel.sog, 1, " kn"),
      Course: f.bearing(vessel.cog),
      Heading: f.bearing(vessel.heading),
      Heard: `${f.span(picture.now_ms - vessel.time_ms)} ago`,
    }),
    h("h3.forecast", "Forecast", forecast && h("small", forecast.model)),
    forecast
      ? table(["Ahead", "Time", "90% within"], steps.map((step) => [
        f.span(1000 * forecast.step_s * step),
        f.clock(forecast.time_ms + 1000 * forecast.step_s * step),
        f.distance(forecast.radius90_m[step - 1]),
      ]))
      : h("p.note", vessel.moving ? "None at present." : "None while it is at rest."),
    arrivals.length > 0 && [
      h("h3.zone", "Likely arrivals"),
      table(["Zone", "ETA", "Chance"], arrivals.slice(0, 3).map((arrival) =>
        [arrival.zone, f.clock(arrival.eta_ms), f.percent(arrival.probability)])),
    ],
    detail?.earlier.length > 0 && [
      h("h3.earlier", "How earlier forecasts did"),
      table(["Made", "Off by", "90% within"], detail.earlier.map(outcome)),
    ],
  ];
}

function outcome({ lead_ms, error_m, radius90_m }) {
  const held = error_m <= radius90_m;
  const mark = h(held ? "span.good" : "span.bad", { title: held ? "Inside" : "Outside" }, held ? " ✓" : " ✗");
  return [`${f.span(lead_ms)} ago`, f.distance(error_m), [f.distance(radius90_m), mark]];
}

export function nodeCard(picture, { id, detail }, ahead_min) {
  const node = picture.nodes.get(id);
  const expected = picture.windowOf(id, ahead_min || 90);
  return [
    heading(`Node ${id}`, [
      f.number(node.km2, node.km2 < 10 ? 2 : 0, " km²"),
      node.capacity && `capacity ${node.capacity} vessels`,
    ]),
    figures({
      "Vessels now": picture.counts.get(id) ?? 0,
      "Per km²": f.number(picture.densityOf(node, 0), 2),
      [expected ? f.period(expected.start_ms, expected.end_ms) : "Forecast"]: f.number(expected?.occupancy, 1),
    }),
    h("h3.forecast", "Mean vessels present", h("small", detail?.forecast?.model)),
    detail && (detail.history.length || detail.forecast)
      ? [occupancyChart(detail, node.capacity, picture.now_ms),
        h("p.note", "Bars are measured. The line is the forecast, with its 90% range.")]
      : h("p.note", "Known once the first 15-minute window ends."),
  ];
}

function occupancyChart({ history, forecast }, capacity, now_ms) {
  const [width, height, left, top, bottom] = [272, 140, 22, 14, 122];
  const [start_ms, end_ms] = [now_ms - 24 * f.WINDOW_MS, now_ms + 6 * f.WINDOW_MS];
  const values = [...history.map((item) => item.occupancy), ...(forecast?.high90 ?? [])];
  const high = f.roundUp(Math.max(1, capacity ?? 0, ...values));
  const x = (ms) => left + ((width - left) * (ms - start_ms)) / (end_ms - start_ms);
  const y = (value) => bottom - ((bottom - top) * value) / high;
  const middle = (i) => x(forecast.time_ms + (i + 0.5) * 1000 * forecast.step_s);
  const points = (series) => series.flatMap((value, i) => (value == null ? [] : `${middle(i)},${y(value)}`));
  const level = (kind, value) => h(`line.${kind}`, { x1: left, x2: width, y1: y(value), y2: y(value) });
  const twoHours_ms = 8 * f.WINDOW_MS;
  const hours = [0, 1, 2, 3].map((i) => (Math.ceil(start_ms / twoHours_ms) + i) * twoHours_ms);
  return h("svg.occupancy", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Vessels present over time" },
    [0, high / 2, high].map((value) =>
      [level("grid", value), h("text.value", { x: left - 4, y: y(value) + 3 }, value)]),
    hours.filter((ms) => x(ms) < width - 14).map((ms) => h("text", { x: x(ms), y: height - 4 }, f.clock(ms))),
    history.filter((item) => item.occupancy != null && item.time_ms >= start_ms).map((item) =>
      h("rect.measured", { x: x(item.time_ms), y: y(item.occupancy), width: 7, height: bottom - y(item.occupancy) })),
    forecast?.occupancy.some((value) => value != null) && [
      h("path.range", { d: `M${[...points(forecast.high90), ...points(forecast.low90).reverse()].join("L")}Z` }),
      h("path.expected", { d: `M${points(forecast.occupancy).join("L")}` }),
    ],
    capacity && level("capacity", capacity),
    h("line.now", { x1: x(now_ms), x2: x(now_ms), y1: top - 2, y2: bottom }),
    h("text", { x: x(now_ms), y: top - 5 }, "now"));
}

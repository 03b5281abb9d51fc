// The header and the lists beside the map.

import { figures, table } from "./cards.js";
import { SHADES } from "./chart.js";
import { byId, h, render } from "./dom.js";
import * as f from "./format.js";

const LISTED = 60;
const IDLE_S = 360;
const TITLES = {
  crowding: { raised: "Crowding", cleared: "Crowding over" },
  zone: { raised: "In a zone", cleared: "Visit over" },
  silent_vessel: { raised: "Silent vessel", cleared: "Silent vessel: closed" },
  feed_down: { raised: "Feed down", cleared: "Feed back" },
};

const note = (text) => h("p.note", text);

export function showPanels(picture, ahead_min) {
  const [level, text] = status(picture);
  byId("status").className = level;
  render(byId("status"), text);
  const now = picture.now_ms;
  render(byId("clock"), now && [h("small", f.day(now)), h("b", f.clock(now)), h("small", "UTC")]);
  render(byId("arrivals"), arrivals(picture));
  render(byId("alerts"), alerts(picture));
  render(byId("raised"), picture.alerts.filter((alert) => alert.trouble).length || "");
  render(byId("accuracy"), accuracy(picture.accuracy[0]));
  render(byId("feed"), feed(picture));
  showOutlook(picture, ahead_min);
  showMatches(picture);
}

function status(picture) {
  if (picture.connected === false) return ["bad", "Connection lost"];
  if (!picture.now_ms) return ["waiting", "Waiting for data"];
  if (picture.troubles("feed_down").length) return ["bad", "Feed down"];
  if (picture.idle_s > IDLE_S) return ["waiting", `Nothing new for ${f.span(1000 * picture.idle_s)}`];
  return ["good", "Receiving"];
}

function arrivals(picture) {
  if (!picture.outline.zones.length) return note("Add zones to the site file to get arrival times.");
  const zone = byId("zone").value;
  const listed = picture.arrivals.filter((arrival) => !zone || arrival.zone === zone);
  if (!listed.length) return note("No arrival is expected in the next six hours.");
  return listed.slice(0, LISTED).map((arrival) => {
    const wait_ms = arrival.eta_ms - picture.now_ms;
    const range = f.period(arrival.eta_p10_ms, arrival.eta_p90_ms);
    return h("button.row", target(picture, arrival),
      h("b", f.vesselName(arrival)),
      h("span", h("small", wait_ms < f.MINUTE_MS ? "due" : `in ${f.span(wait_ms)}`), " ", h("b", f.clock(arrival.eta_ms))),
      h("small", `${arrival.zone} · ${f.percent(arrival.probability)} likely`),
      h("small", { title: "Eight arrivals in ten fall in this range" }, range));
  });
}

function alerts(picture) {
  if (!picture.alerts.length) return note("No alerts.");
  return picture.alerts.slice(0, LISTED).map((alert) =>
    h(`button.row.${alert.trouble ? "trouble" : alert.state === "raised" ? "visit" : "over"}`, target(picture, alert),
      h("b", TITLES[alert.kind]?.[alert.state] ?? alert.kind),
      h("small", f.clock(alert.time_ms)),
      h("span.message", alert.message)));
}

/** The attributes that make a click select what a record is about. */
function target(picture, { mmsi, track, node, lon, lat }) {
  const vessel = picture.vessels.get(track)
    ?? (mmsi == null ? null : picture.vessels.values().find((other) => other.mmsi === mmsi));
  if (vessel) return { "data-kind": "vessel", "data-id": vessel.track };
  if (mmsi == null && picture.nodes.has(node)) return { "data-kind": "node", "data-id": node };
  return lon == null ? {} : { "data-kind": "", "data-lon": lon, "data-lat": lat };
}

function accuracy(scores) {
  const rows = (kind, name, horizons, format) => horizons.flatMap((minutes) => {
    const series = scores?.[kind];
    const i = series?.horizon_min?.indexOf(minutes) ?? -1;
    if (i < 0 || series.error[i] == null) return [];
    const errors = [h("b", format(series.error[i])), format(series.baseline_error[i])];
    return [[`${name} +${minutes} min`, ...errors, f.percent(series.coverage[i])]];
  });
  const scored = [
    ...rows("trajectory", "Position", [10, 30], f.distance),
    ...rows("flow", "Count", [15, 90], (value) => f.number(value, 2)),
  ];
  if (!scored.length) return note("Shown once the first forecasts have come due.");
  return [
    table(["Mean error", "Model", "Baseline", "In range"], scored),
    note("Baselines: dead reckoning, and no change in a node's count. Ranges aim to hold 90%."),
  ];
}

function feed(picture) {
  const vessels = [...picture.vessels.values()];
  const { reasons, more } = picture.rejected;
  const rejected = reasons.reduce((sum, { count }) => sum + count, 0);
  const commonest = reasons.slice(0, 3).map(({ reason, count }) => `${count} ${reason?.replaceAll("_", " ")}`);
  return [
    figures({
      Vessels: vessels.length,
      "Under way": vessels.filter((vessel) => vessel.moving).length,
      Uptime: f.percent(picture.density.observed),
      Rejected: `${rejected}${more ? "+" : ""}`,
    }),
    note(`Uptime and rejections cover 15 minutes${rejected ? `: ${commonest.join(", ")}` : ""}.`),
  ];
}

function showOutlook(picture, ahead_min) {
  byId("outlook").classList.toggle("no-nodes", !picture.nodes.size);
  const period = ahead_min && picture.windowOf(picture.flow.keys().next().value, ahead_min);
  const forecast = period ? `forecast ${f.period(period.start_ms, period.end_ms)}` : "not forecast yet";
  render(byId("period"), ahead_min ? forecast : "now");
  const shades = Array.from({ length: SHADES + 1 }, (_, i) => h(`i.shade-${i}`));
  render(byId("scale"), "0", h("span", shades), `${picture.highDensity} per km²`);
}

export function showMatches(picture) {
  const text = byId("search").value;
  const found = picture.search(text).slice(0, 8).map((vessel) =>
    h("button.row", { type: "button", "data-kind": "vessel", "data-id": vessel.track },
      h("b", f.vesselName(vessel)), h("small", vessel.name && vessel.mmsi)));
  render(byId("matches"), found, text.trim() && !found.length && note("No such vessel is being heard."));
}

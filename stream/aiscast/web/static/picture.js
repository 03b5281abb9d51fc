// The page's copy of a site's present state. Its clock is `now_ms`, which comes with the data.

import { MINUTE_MS, roundUp } from "./format.js";

export class Picture {
  constructor(site, outline) {
    this.site = site;
    this.outline = outline;
    this.nodes = new Map(outline.nodes.map((node) => [node.id, node]));
    this.selected = null; // {kind: "vessel" or "node", id, detail}
    this.connected = null;
    this.clear();
  }

  clear() {
    Object.assign(this, { now_ms: null, lanes: 0, arrivals: [], alerts: [], accuracy: [] });
    this.density = {};
    this.rejected = { reasons: [] };
    this.vessels = new Map();
    this.forecasts = new Map();
    this.flow = new Map();
    this.counts = new Map();
  }

  apply({ vessels = [], forecasts = [], flow, ...rest }) {
    Object.assign(this, rest);
    for (const vessel of vessels) this.vessels.set(vessel.track, vessel);
    for (const forecast of forecasts) this.forecasts.set(forecast.track, forecast);
    if (flow) this.flow = new Map(flow.map((forecast) => [forecast.node, forecast]));
    this.counts = new Map();
    for (const [key, vessel] of this.vessels) {
      if (this.now_ms - vessel.time_ms > this.outline.limits.gone_ms) this.vessels.delete(key);
      else if (!this.isQuiet(vessel)) this.counts.set(vessel.node, (this.counts.get(vessel.node) ?? 0) + 1);
    }
    // A vessel that is still on its way has a newer forecast by then.
    this.arrivals = this.arrivals.filter((arrival) => arrival.eta_p90_ms + MINUTE_MS >= this.now_ms);
    for (const [key, forecast] of this.forecasts) {
      if (forecast.expires_ms < this.now_ms) this.forecasts.delete(key);
    }
  }

  troubles(kind) {
    return this.alerts.filter((alert) => alert.trouble && alert.kind === kind);
  }

  /** Under way, and silent for longer than it should be. */
  isQuiet(vessel) {
    return vessel.moving && this.now_ms - vessel.time_ms > this.outline.limits.quiet_ms;
  }

  /** A vessel that has stopped since its last forecast has none. */
  forecastOf(vessel) {
    const forecast = this.forecasts.get(vessel.track);
    return forecast && (vessel.moving || forecast.time_ms >= vessel.time_ms) ? forecast : null;
  }

  /** The window of a node's flow forecast that holds the time `ahead_min` from now. */
  windowOf(node, ahead_min) {
    const forecast = this.flow.get(node);
    if (!forecast) return null;
    const step_ms = 1000 * forecast.step_s;
    // The forecast begins with the window in progress, so the slider's stops name its six windows.
    const index = (ahead_min * MINUTE_MS) / step_ms - 1;
    const start_ms = forecast.time_ms + index * step_ms;
    const [occupancy, density] = [forecast.occupancy[index], forecast.density[index]];
    return { start_ms, end_ms: start_ms + step_ms, occupancy, density };
  }

  /** Vessels per km²: counted where `ahead_min` is 0, else forecast. */
  densityOf(node, ahead_min) {
    if (ahead_min) return this.windowOf(node.id, ahead_min)?.density;
    return (this.counts.get(node.id) ?? 0) / node.km2;
  }

  /** The top of the colour scale. It follows the last hours, so that colours keep their meaning. */
  get highDensity() {
    const present = () => Math.max(0, ...this.outline.nodes.map((node) => this.densityOf(node, 0)));
    return roundUp(this.density.high || present() || 1);
  }

  search(text) {
    const wanted = text.trim().toLowerCase();
    const place = (vessel) => `${vessel.name ?? ""} ${vessel.mmsi}`.trim().toLowerCase().indexOf(wanted);
    const found = wanted ? [...this.vessels.values()].filter((vessel) => place(vessel) >= 0) : [];
    return found.sort((a, b) => place(a) - place(b) || a.mmsi - b.mmsi);
  }
}

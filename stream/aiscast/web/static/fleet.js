// Every vessel, trail, forecast and name, on one canvas. Leaflet's canvas renderer sizes and moves it.

import { colour } from "./dom.js";
import { distance, MINUTE_MS, span, vesselName } from "./format.js";

const GLIDE_MS = 800;
const FRAME_MS = 40;
const CROWD = 300; // with more vessels under way in view, they jump and their lines are short
const NAMED = 40; // with more vessels or zones in view, their names would hide the water
const REACH_PX = 16;
const GLANCE_STEPS = 10; // of the forecast of a vessel that is not selected
const MARK_STEPS = 10;
export const STILL = matchMedia("(prefers-reduced-motion: reduce)");

export const Fleet = L.Canvas.extend({
  options: { pane: "fleet", padding: 0.1 },

  initialize(picture, place, zones) {
    L.Canvas.prototype.initialize.call(this);
    this._picture = picture;
    this._place = place;
    this._zones = zones;
    this._glides = new Map();
    this._projected = new WeakMap();
    this._shown = [];
    const names = ["ink", "muted", "forecast", "earlier", "trail", "zone"];
    this._colours = Object.fromEntries(names.map((name) => [name, colour(name)]));
    this._font = `600 11px ${getComputedStyle(document.body).fontFamily}`;
  },

  refresh() {
    const [glides, started] = [new Map(), performance.now()];
    for (const [key, vessel] of this._picture.vessels) {
      const old = this._glides.get(key);
      const to = this._world(vessel, [vessel.lon], [vessel.lat])[0];
      const near = old && vessel.time_ms - old.time_ms < 5 * MINUTE_MS;
      const glide = { from: near ? this._along(old, started) : to, to, started };
      glides.set(key, old?.time_ms === vessel.time_ms ? old : { ...glide, time_ms: vessel.time_ms });
    }
    this._glides = glides;
    this._schedule(0);
  },

  /** The vessel nearest to a point of the map's layers, if one is within reach. */
  vesselAt(point) {
    let [best, reach] = [null, REACH_PX];
    for (const { vessel, at } of this._shown) {
      if (point.distanceTo(at) < reach) [best, reach] = [vessel, point.distanceTo(at)];
    }
    return best;
  },

  _schedule(delay_ms) {
    this._timer ??= setTimeout(() => requestAnimationFrame(() => {
      this._timer = null;
      if (this._map && !this._map._animatingZoom) this._redraw();
    }), delay_ms);
  },

  _along({ from, to, started }, now) {
    const left = this._jumps ? 0 : Math.max(0, 1 - (now - started) / GLIDE_MS);
    return left && from !== to ? to.add(from.subtract(to).multiplyBy(left)) : to;
  },

  /** A path in pixels at zoom 0, worked out once for each `owner`. */
  _world(owner, lons, lats) {
    if (!this._projected.has(owner)) {
      const project = (lon, i) => L.CRS.EPSG3857.latLngToPoint(this._place(lon, lats[i]), 0);
      this._projected.set(owner, lons.map(project));
    }
    return this._projected.get(owner);
  },

  _pixel({ x, y }) {
    return L.point(x * this._scale - this._origin.x, y * this._scale - this._origin.y);
  },

  _path(lons, lats, from = 0, to = undefined) {
    return this._world(lons, lons, lats).slice(from, to).map((point) => this._pixel(point));
  },

  _draw() {
    const [picture, pen, now] = [this._picture, this._ctx, performance.now()];
    this._scale = 2 ** this._map.getZoom();
    this._origin = this._map.getPixelOrigin();
    const chosen = picture.selected?.kind === "vessel" ? picture.selected.id : null;
    let gliding = false;
    this._shown = [];
    for (const [key, glide] of this._glides) {
      const [vessel, world] = [picture.vessels.get(key), this._along(glide, now)];
      const at = this._pixel(world);
      if (!vessel || !(key === chosen || this._bounds.contains(at))) continue;
      this._shown.push({ vessel, at });
      gliding ||= world !== glide.to;
    }
    const moving = this._shown.filter(({ vessel }) => vessel.moving);
    const crowded = moving.length > CROWD;
    this._jumps = crowded || STILL.matches;
    pen.lineJoin = crowded ? "bevel" : "round";
    pen.font = this._font;
    pen.textBaseline = "middle";
    this._labels = [];

    for (const { vessel, at } of moving) {
      const trail = this._path(vessel.trail_lon, vessel.trail_lat, crowded ? -5 : 0, -1);
      this._line([...trail, at], this._colours.trail, crowded ? 1 : 1.5);
      const forecast = picture.forecastOf(vessel);
      if (!forecast || vessel.track === chosen) continue;
      const ahead = this._path(forecast.lon, forecast.lat, 0, GLANCE_STEPS / (crowded ? 2 : 1));
      pen.globalAlpha = chosen ? 0.55 : 0.9;
      this._line([at, ...ahead], this._colours.forecast, crowded ? 1 : 1.5, crowded ? [] : [4, 3]);
      pen.globalAlpha = 1;
    }
    const size = this._shown.length > CROWD ? 0.7 : 1;
    for (const { vessel, at } of this._shown) if (!vessel.moving) this._symbol(vessel, at, size);
    for (const { vessel, at } of moving) this._symbol(vessel, at, size);
    const selected = this._shown.find(({ vessel }) => vessel.track === chosen);
    if (selected) this._selected(selected.vessel, selected.at, picture.selected.detail);
    const zones = this._zones
      .map(({ text, place }) => ({ text, at: this._map.latLngToLayerPoint(place).subtract([4, 0]) }))
      .filter(({ at }) => this._bounds.contains(at));
    for (const { text, at } of zones.length <= NAMED ? zones : []) this._label(text, at, this._colours.zone);
    for (const { vessel, at } of this._shown.length <= NAMED ? this._shown : []) {
      if (vessel.name && vessel.track !== chosen) this._label(vessel.name, at, this._colours.muted);
    }
    if (gliding) this._schedule(FRAME_MS);
  },

  _selected(vessel, at, detail) {
    const { ink, earlier, forecast: blue } = this._colours;
    const forecast = this._picture.forecastOf(vessel);
    const ahead = forecast ? this._path(forecast.lon, forecast.lat) : [];
    if (forecast) this._cone(at, ahead, forecast.radius90_m, vessel.lat);
    for (const { lon, lat } of detail?.earlier ?? []) {
      const path = this._path(lon, lat);
      this._line(path, earlier, 1.25, [2, 3]);
      this._dot(path.at(-1), 3, earlier);
    }
    if (detail) this._line([...this._path(detail.track.lon, detail.track.lat, 0, -1), at], ink, 2);
    this._line([at, ...ahead], "white", 5);
    this._line([at, ...ahead], blue, 2.5);
    const marks = ahead.flatMap((point, i) => ((i + 1) % MARK_STEPS ? [] : [{ point, steps: i + 1 }]));
    for (const { point } of marks) this._dot(point, 4, blue);
    this._dot(at, 14, "#fffc", blue);
    this._symbol(vessel, at, 1.2);
    const [name, eastward] = [vesselName(vessel), ahead[MARK_STEPS]?.x > at.x];
    this._label(name, at.add([eastward ? -27 - this._ctx.measureText(name).width : 9, 0]), ink);
    for (const { point, steps } of marks.reverse()) {
      const radius = distance(forecast.radius90_m[steps - 1]);
      this._label(`+${span(1000 * forecast.step_s * steps)} ±${radius}`, point, blue);
    }
  },

  /** The union of the forecast's 90% circles, with more circles between to smooth its edge. */
  _cone(start, points, radii_m, lat) {
    const pen = this._ctx;
    const pixelsPerMetre = (256 * this._scale) / (40_075_017 * Math.cos((lat * Math.PI) / 180));
    let [from, fromRadius] = [start, 0];
    pen.beginPath();
    points.forEach((to, i) => {
      const toRadius = radii_m[i] * pixelsPerMetre;
      for (const share of [1 / 3, 2 / 3, 1]) {
        const { x, y } = from.add(to.subtract(from).multiplyBy(share));
        const radius = fromRadius + share * (toRadius - fromRadius);
        pen.moveTo(x + radius, y);
        pen.arc(x, y, radius, 0, 2 * Math.PI);
      }
      [from, fromRadius] = [to, toRadius];
    });
    pen.fillStyle = `${this._colours.forecast}1c`;
    pen.fill();
    points.forEach((point, i) => {
      if ((i + 1) % MARK_STEPS) return;
      this._dot(point, radii_m[i] * pixelsPerMetre, "transparent", `${this._colours.forecast}70`);
    });
  },

  _symbol(vessel, at, size) {
    const degrees = vessel.heading ?? vessel.cog;
    const { ink, muted } = this._colours;
    if (!vessel.moving) return this._dot(at, 3.5 * size, muted);
    const [fill, edge] = this._picture.isQuiet(vessel) ? ["white", ink] : [ink, "white"];
    if (degrees == null) return this._dot(at, 5 * size, fill, edge);
    const radians = (degrees * Math.PI) / 180;
    const [sin, cos] = [size * Math.sin(radians), size * Math.cos(radians)];
    this._ctx.beginPath();
    for (const [right, ahead] of [[0, 9], [5.5, -7], [0, -4], [-5.5, -7]]) {
      this._ctx.lineTo(at.x + right * cos + ahead * sin, at.y + right * sin - ahead * cos);
    }
    this._ctx.closePath();
    this._paint(fill, edge);
  },

  _dot({ x, y }, radius, fill, edge = "white") {
    this._ctx.beginPath();
    this._ctx.arc(x, y, radius, 0, 2 * Math.PI);
    this._paint(fill, edge);
  },

  _paint(fillStyle, strokeStyle) {
    Object.assign(this._ctx, { fillStyle, strokeStyle, lineWidth: 1 }).fill();
    this._ctx.stroke();
  },

  _line(points, strokeStyle, lineWidth, dashes = []) {
    const pen = Object.assign(this._ctx, { strokeStyle, lineWidth });
    pen.setLineDash(dashes);
    pen.beginPath();
    for (const { x, y } of points) pen.lineTo(x, y);
    pen.stroke();
    pen.setLineDash([]);
  },

  /** Left out where it would cover an earlier label. */
  _label(text, { x, y }, fillStyle) {
    const pen = Object.assign(this._ctx, { fillStyle, strokeStyle: "#fffe", lineWidth: 3.5 });
    const box = L.bounds([x + 9, y - 7], [x + 9 + pen.measureText(text).width, y + 7]);
    if (this._labels.some((other) => other.intersects(box))) return;
    this._labels.push(box);
    pen.strokeText(text, x + 9, y);
    pen.fillText(text, x + 9, y);
  },
});

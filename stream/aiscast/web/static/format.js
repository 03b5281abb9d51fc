export const MINUTE_MS = 60_000;
export const WINDOW_MS = 15 * MINUTE_MS;
export const NONE = "–";

const DAY = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeZone: "UTC" });
const SHIP_TYPES = {
  30: "Fishing", 31: "Towing", 32: "Towing", 33: "Dredger", 35: "Military", 36: "Sailing",
  37: "Pleasure craft", 50: "Pilot", 51: "Search and rescue", 52: "Tug", 53: "Port tender",
  55: "Law enforcement",
};
const SHIP_CLASSES = { 4: "High-speed craft", 6: "Passenger", 7: "Cargo", 8: "Tanker" };

export const day = (ms) => DAY.format(ms);
export const clock = (ms) => (ms == null ? NONE : new Date(ms).toISOString().slice(11, 16));
export const period = (from_ms, to_ms) => `${clock(from_ms)}–${clock(to_ms)}`;
export const percent = (share) => (share == null ? NONE : `${Math.round(100 * share)}%`);
export const number = (value, digits = 0, unit = "") =>
  value == null ? NONE : value.toFixed(digits) + unit;
export const bearing = (degrees) =>
  degrees == null ? NONE : `${String(Math.round(degrees) % 360).padStart(3, "0")}°`;
export const vesselName = (record) => record.name ?? `MMSI ${record.mmsi}`;
export const shipType = (code) => SHIP_TYPES[code] ?? SHIP_CLASSES[Math.floor(code / 10)];

export function distance(metres) {
  if (metres == null) return NONE;
  return metres < 995 ? `${Math.round(metres)} m` : `${(metres / 1000).toFixed(1)} km`;
}

export function span(ms) {
  const minutes = Math.round(ms / MINUTE_MS);
  if (ms < MINUTE_MS) return `${Math.max(0, Math.round(ms / 1000))} s`;
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** The next round number at or above a positive value. */
export function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  const step = [1, 2, 3, 4, 6, 8, 10].find((factor) => factor * power >= value);
  return Number((step * power).toPrecision(1));
}

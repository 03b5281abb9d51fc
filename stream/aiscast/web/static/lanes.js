// Past traffic as map tiles, drawn in the browser. It shows where the water is.

import { colour } from "./dom.js";

const TILE = 512;
const FIELDS = 5; // both ends of a leg, and how many legs it stands for

export const Lanes = L.GridLayer.extend({
  options: { tileSize: TILE, pane: "lanes", updateWhenZooming: false },

  initialize(place, opacity) {
    L.setOptions(this, { opacity });
    this._place = place;
    this._legs = new Float64Array();
  },

  show(packed) {
    const legs = Float64Array.from(new Float32Array(packed));
    for (let i = 0; i < legs.length; i += FIELDS) {
      for (const end of [i, i + 2]) {
        const point = L.CRS.EPSG3857.latLngToPoint(this._place(legs[end], legs[end + 1]), 0);
        [legs[end], legs[end + 1]] = [point.x, point.y];
      }
    }
    this._legs = legs;
    this.redraw();
  },

  createTile({ x, y, z }) {
    const tile = document.createElement("canvas");
    const ratio = Math.min(2, devicePixelRatio);
    tile.width = tile.height = TILE * ratio;
    const pen = tile.getContext("2d");
    pen.scale(ratio, ratio);
    pen.strokeStyle = colour("lane");
    const [legs, scale] = [this._legs, 2 ** z];
    const strength = Math.min(0.2, 0.05 * 1.45 ** (z - 11)); // legs pile up as the map shrinks
    for (let i = 0; i < legs.length; i += FIELDS) {
      const [x0, y0] = [legs[i] * scale - x * TILE, legs[i + 1] * scale - y * TILE];
      const [x1, y1] = [legs[i + 2] * scale - x * TILE, legs[i + 3] * scale - y * TILE];
      if (Math.max(x0, x1, 0) === 0 || Math.max(y0, y1, 0) === 0) continue;
      if (Math.min(x0, x1) > TILE || Math.min(y0, y1) > TILE) continue;
      pen.globalAlpha = Math.min(0.7, 0.2 + strength * Math.log2(1 + legs[i + 4]));
      pen.beginPath();
      pen.moveTo(x0, y0);
      pen.lineTo(x1, y1);
      pen.stroke();
    }
    return tile;
  },
});

// Connects the page to the server's updates, and the controls to the map.

import { nodeCard, vesselCard } from "./cards.js";
import { Chart } from "./chart.js";
import { byId, h, render } from "./dom.js";
import { showMatches, showPanels } from "./panels.js";
import { Picture } from "./picture.js";

const RETRY_MS = 2000;
const LANES_PAUSE_MS = 10_000;

async function get(path) {
  const response = await fetch(path);
  if (!response.ok) throw new Error(`${path}: ${response.status}`);
  return response;
}

const settings = await (await get("api/sites")).json();
const wanted = new URLSearchParams(location.search).get("site");
const site = settings.sites.includes(wanted) ? wanted : settings.sites[0];
const api = (name, more) => `api/${name}?${new URLSearchParams({ site, ...more })}`;

export const picture = new Picture(site, await (await get(api("outline"))).json());
export const chart = new Chart(byId("map"), picture, settings, select);
let updates, frame, fetchingDetail, lanesPaused;
let lanesShown = 0;

function show() {
  frame ??= requestAnimationFrame(() => {
    frame = null;
    const [ahead_min, { selected }] = [byId("ahead").valueAsNumber, picture];
    const card = selected?.kind === "vessel" ? vesselCard : nodeCard;
    byId("selection").hidden = !selected;
    render(byId("selection"), selected && card(picture, selected, ahead_min));
    showPanels(picture, ahead_min);
    chart.refresh(ahead_min);
  });
}

function select(kind, id) {
  picture.selected = kind ? { kind, id } : null;
  fetchDetail();
  show();
}

async function fetchDetail() {
  const { selected } = picture;
  if (!selected || fetchingDetail === selected) return;
  fetchingDetail = selected;
  try {
    selected.detail = await (await get(api(selected.kind, { id: selected.id }))).json();
    show();
  } finally {
    if (fetchingDetail === selected) fetchingDetail = null;
  }
}

async function fetchLanes() {
  if (lanesPaused || Math.abs(picture.lanes - lanesShown) <= lanesShown / 20) return;
  lanesPaused = setTimeout(() => (lanesPaused = null), LANES_PAUSE_MS);
  const count = picture.lanes;
  chart.lanes.show(await (await get(api("lanes"))).arrayBuffer());
  lanesShown = count;
}

// A browser opens only six connections to a server, so a hidden tab gives its own up.
function connect() {
  updates?.close();
  if (document.hidden) return;
  updates = new EventSource(api("updates"));
  updates.onopen = () => picture.clear(); // the first message holds everything
  updates.onmessage = ({ data }) => {
    picture.connected = true;
    picture.apply(JSON.parse(data));
    show();
    fetchDetail();
    fetchLanes();
  };
  updates.onerror = () => {
    updates.close();
    picture.connected = false;
    show();
    setTimeout(connect, RETRY_MS);
  };
}

function choose({ kind, id, lon, lat }) {
  byId("search").value = "";
  byId("search").blur(); // puts a tablet's keyboard away
  select(kind, id);
  const vessel = kind === "vessel" && picture.vessels.get(id);
  if (vessel) {
    const ahead = picture.forecastOf(vessel) ?? { lon: [], lat: [], radius90_m: [] };
    const [lons, lats] = ["lon", "lat"].map((axis) => [...vessel[`trail_${axis}`], ...ahead[axis]]);
    chart.reveal(lons, lats, ahead.radius90_m.at(-1));
  } else if (kind === "node") {
    const { centre } = picture.nodes.get(id);
    chart.reveal([centre[1]], [centre[0]]);
  } else if (lon) chart.reveal([Number(lon)], [Number(lat)]);
}

const option = (value, text = value) => h("option", { value }, text);
document.title = `${site} · aiscast`;
render(byId("site"), settings.sites.map((name) => option(name)));
byId("site").value = site;
byId("site").onchange = ({ target }) => (location.search = new URLSearchParams({ site: target.value }));
render(byId("zone"), option("", "All zones"), picture.outline.zones.map((zone) => option(zone.id)));
byId("zone").hidden = picture.outline.zones.length < 2;
byId("zone").onchange = byId("ahead").oninput = show;
byId("search").oninput = () => showMatches(picture);
byId("finder").onsubmit = (event) => {
  event.preventDefault();
  byId("matches").querySelector("button")?.click();
};
document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-kind]");
  if (button) choose(button.dataset);
});
document.addEventListener("keydown", ({ key }) => key === "Escape" && choose({}));
document.addEventListener("visibilitychange", connect);
connect();
show();

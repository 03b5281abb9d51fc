"""The present as GeoJSON features, with flat properties that QGIS can style by."""

from collections.abc import Iterator
from typing import Any

import orjson
import polars as pl
import shapely

from aiscast.web.picture import Picture

Feature = dict[str, Any]
_INTERNAL = ("time_ms", "expires_ms", "revision")


def _records(frame: pl.DataFrame) -> Iterator[dict[str, Any]]:
    return frame.drop(_INTERNAL, strict=False).iter_rows(named=True)


def _feature(geometry: Any, properties: dict[str, Any]) -> Feature:
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def vessels(picture: Picture) -> Iterator[Feature]:
    for record in _records(picture.vessels()):
        point = [record.pop("lon"), record.pop("lat")]
        yield _feature({"type": "Point", "coordinates": point}, record)


def forecasts(picture: Picture) -> Iterator[Feature]:
    for record in _records(picture.forecasts()):
        line = list(zip(record.pop("lon"), record.pop("lat"), strict=True))
        yield _feature({"type": "LineString", "coordinates": line}, record)


def nodes(picture: Picture) -> Iterator[Feature]:
    density = {record["node"]: record for record in _records(picture.tables["density"])}
    flow = {record["node"]: record for record in _records(picture.tables["forecast.flow"])}
    for node in picture.site.nodes:
        measured, forecast = density.get(node.id, {}), flow.get(node.id, {})
        properties = {"site": picture.site.name, "node": node.id, "capacity": node.capacity}
        for name in ("start", "vessels", "occupancy", "density", "observed"):
            properties[name] = measured.get(name)
        properties["origin"] = forecast.get("origin")
        for name in ("occupancy", "density"):
            for step, value in enumerate(forecast.get(name) or [None] * 6, 1):
                properties[f"{name}_{15 * step}"] = value
        yield _feature(orjson.Fragment(shapely.to_geojson(node.shape)), properties)


LAYERS = {"vessels": vessels, "forecasts": forecasts, "nodes": nodes}

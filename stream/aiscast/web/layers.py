"""The present as JSON arrays of GeoJSON features, with flat properties that QGIS can style by."""

import orjson
import polars as pl
import shapely

from aiscast.web.picture import Picture

_POSITION = pl.concat_arr("lon", "lat")


def _features(records: pl.DataFrame, kind: str, coordinates: pl.Expr | pl.Series) -> bytes:
    features = records.with_columns(coordinates=coordinates).select(
        type=pl.repeat("Feature", pl.len()),
        geometry=pl.struct(pl.repeat(kind, pl.len()).alias("type"), "coordinates"),
        properties=pl.struct(
            pl.exclude("coordinates", "lon", "lat", "time_ms", "expires_ms", "revision")
        ),
    )
    return features.write_json().encode()


def vessels(picture: Picture) -> bytes:
    return _features(picture.vessels(), "Point", _POSITION)


def forecasts(picture: Picture) -> bytes:
    standing = picture.forecasts()
    points = standing.select("lon", "lat").with_row_index().explode("lon", "lat")
    lines = points.group_by("index", maintain_order=True).agg(line=_POSITION)
    return _features(standing, "LineString", lines["line"])


def nodes(picture: Picture) -> bytes:
    density, flow = (
        picture.tables[topic]
        .unique("node", keep="last")
        .rows_by_key("node", named=True, unique=True)
        for topic in ("density", "forecast.flow")
    )
    features = []
    for node in picture.site.nodes:
        measured, forecast = density.get(node.id, {}), flow.get(node.id, {})
        properties = {"site": picture.site.name, "node": node.id, "capacity": node.capacity}
        for name in ("start", "vessels", "occupancy", "density", "observed"):
            properties[name] = measured.get(name)
        properties["origin"] = forecast.get("origin")
        for name in ("occupancy", "density"):
            for step, value in enumerate(forecast.get(name) or [None] * 6, 1):
                properties[f"{name}_{15 * step}"] = value
        # A layer of mixed geometry types would have none in QGIS.
        shape = shapely.multipolygons(shapely.get_parts(node.shape))
        geometry = orjson.Fragment(shapely.to_geojson(shape))
        features.append({"type": "Feature", "geometry": geometry, "properties": properties})
    return orjson.dumps(features)


LAYERS = {"vessels": vessels, "forecasts": forecasts, "nodes": nodes}

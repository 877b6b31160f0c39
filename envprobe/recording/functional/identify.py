"""Decides from its first step what a functional object is: an env, a wrapper, or neither."""

from __future__ import annotations

import dataclasses
import math
from typing import TYPE_CHECKING

from envprobe import families
from envprobe.families.family import Family
from envprobe.families.support.results import Outcome, Unreadable
from envprobe.model import flags
from envprobe.recording import announcements, blind_spots, instances, releasing, tracked_batches
from envprobe.recording.functional import layers, values
from envprobe.recording.functional.layers import Layer
from envprobe.recording.functional.sites import Site
from envprobe.recording.listeners import LISTENERS

if TYPE_CHECKING:
    from envprobe.recording.functional.calls import Call


def announce(env: object, layer: Layer, doubtful: bool = False) -> None:
    """From its next event on, have the env's instances shown as this layer."""
    seen = announcements.instance_seen(env, layer.lanes.own_number, _family_to_show(env, layer))
    layer.lanes.template = dataclasses.replace(seen, doubtful=doubtful)


def on_first_step(call: Call, outcome: Outcome) -> None:
    """Make the object an env, or raise Unreadable."""
    env, layer = call.env, call.layer
    inner = [site for site in call.inner_sites if site.kind == flags.STEP and site.is_live]
    shape = values.flag_shape(outcome)
    has_lanes = _has_lanes(env, shape, inner)
    is_sure = layer.family.is_surely_env(env, outcome)
    was_released = call.held is not None and not call.held.is_open
    if inner and (was_released or not is_sure or not has_lanes):
        raise Unreadable("it collects the steps of an env")
    layer.is_env = layer.was_stepped = True
    layer.lane_axes = len(shape) if has_lanes else 0
    layers.note_functional_class(env)
    releasing.keep(type(env))
    _withdraw_as_stateful(env)
    if inner:
        layer.lanes = inner[-1].layer.lanes
    for site in (*call.inner_sites, *layer.sites_in_resets):
        site.is_live = False
    announce(env, layer, doubtful=not is_sure)
    _write_early_resets(layer, were_counted_inside=bool(inner and layer.sites_in_resets))
    if not has_lanes:
        reason = (
            "its done flag has several values, which were read as the agents of one env and not "
            "as several envs"
        )
        blind_spots.report(env, layer.lanes.own_number, reason)
    for listener in LISTENERS.first_step:
        listener(env, call.frame)


def reject(call: Call, reason: str) -> None:
    """Note that a call could not be read. An object that was no env so far is left alone."""
    env, layer = call.env, call.layer
    if not any(site.kind == flags.STEP and site.layer is not layer for site in call.inner_sites):
        blind_spots.report(env, layer.lanes.own_number, reason)
    if layer.is_env is None and call.kind == flags.STEP:
        layer.is_env = False
        layer.early_resets.clear()
        releasing.release(env)


def _has_lanes(env: object, shape: values.Shape, inner: list[Site]) -> bool:
    """True if each value of a done flag with this shape is surely an env of its own."""
    if math.prod(shape) == 1 or any(shape in site.seen_lanes for site in inner):
        return True
    # Under envprobe.wrap the layers below do not record, but gymnax's have one flag each.
    wraps_gymnax = not inner and _innermost_family(env).is_functional
    return wraps_gymnax or shape == (families.LANES.lanes(env),)


def _family_to_show(env: object, layer: Layer) -> Family:
    """A wrapper leaves the spaces and the autoreset to the env inside it."""
    innermost = _innermost_family(env)
    return innermost if innermost.is_functional else layer.family


def _innermost_family(env: object) -> Family:
    return families.of_class(type(families.PLAIN_JAX.layers_of(env)[-1]))


def _withdraw_as_stateful(env: object) -> None:
    """Its resets outside a trace may have passed for those of an env that holds its own state."""
    instance, batch = instances.known(env), tracked_batches.known(env)
    for each in (instance, None if batch is None else batch.instance):
        if each is not None and each.is_env:
            announcements.withdraw_instance(env, each.number, each.family)


def _write_early_resets(layer: Layer, were_counted_inside: bool) -> None:
    if not were_counted_inside:
        for site, mapped_lanes, phase in layer.early_resets.elements():
            site.write_reset(mapped_lanes, phase)
    layer.early_resets.clear()
    layer.sites_in_resets.clear()

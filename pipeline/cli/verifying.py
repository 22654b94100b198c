"""Carry out `jostle verify`."""

from contextlib import nullcontext

from jostle.errors import InputError
from jostle.pipeline.cli.printing import print_sections
from jostle.pipeline.present.verdict.page import Grid, Section
from jostle.storage.store import Store
from jostle.storage.store.lease import Lease
from jostle.storage.store.verify import Inspection
from jostle.storage.wording import count


def verify(store: Store, repair: bool) -> bool:
    """Report on the store, and say whether it is now free of faults."""
    try:
        store.root()  # Before a lease is written into something that is no store.
    except InputError:
        attributes = store.salvaged_root()
        if attributes is None:
            raise
        if not repair:
            said = "The root's zarr.json is lost or unreadable. Add --repair to restore it."
            print_sections([Section("Damaged", [said])])
            return False
        with Lease(store):
            store.write_group("", attributes)
            if attributes.get("complete"):
                store.finish()
        print_sections([Section("Repaired", ["The root's zarr.json is restored."])])
    with Lease(store) if repair else nullcontext():
        inspection = Inspection(store)
        faults = inspection.every_fault()
        if not faults:
            state = "" if inspection.root.complete else " The run is not finished."
            print_sections([Section("Sound", [f"No chunk is missing or corrupt.{state}"])])
            return True
        columns = {
            "object": list(faults),
            "problem": list(faults.values()),
        }
        redo = count(inspection.spoiled(), "fit")
        if repair:
            inspection.repair()
            advice = f"Marked. Run the same study again to redo {redo} and the summaries."
        else:
            advice = f"Repairing costs {redo}. Add --repair, then run the same study again."
        if "choices" in inspection.root.stages:
            advice += " Then run jostle sensitivity again."
    title = f"Damaged: {count(len(faults), 'fault')}"
    print_sections([Section(title, [Grid(columns, words=("object", "problem")), advice])])
    return repair

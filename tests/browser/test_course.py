"""The tour and the gallery, as a student goes through them."""

import json
import shutil
from pathlib import Path

from playwright.sync_api import expect

ROOT = Path(__file__).parents[2]


def copy(lab, name):
    (folder := lab.server.root / "notebooks").mkdir(exist_ok=True)
    return Path(shutil.copy(ROOT / "notebooks" / name, folder))


def cell_with(notebook, text):
    cells = json.loads(notebook.path.read_text(encoding="utf-8"))["cells"]
    return next(
        i for i, cell in enumerate(cells) if cell["cell_type"] == "code" and text in "".join(cell["source"])
    )


def edit(notebook, index, old, new):
    notebook.select(index)
    notebook.set_source(index, notebook.source(index).replace(old, new))


def test_binder_opens_on_the_tour_and_each_step_of_it_works(lab):
    copy(lab, "00-tour.ipynb")
    workspace = json.loads((ROOT / "binder" / "workspace.json").read_text()) | {"metadata": {"id": "binder"}}
    lab.page.evaluate(
        "workspace => jupyterapp.serviceManager.workspaces.save('binder', workspace)", workspace
    )
    lab.load("lab/workspaces/binder")
    tour = lab.current_notebook("00-tour.ipynb")
    tour.run_all()

    def shown(text):
        tour.select(index := cell_with(tour, text))
        return tour.output(index)

    expect(shown("wb.explorer").locator("[role=treeitem][aria-selected=true]")).to_be_visible()
    expect(shown("void saxpy").locator(".wb-card img").first).to_be_visible()
    expect(shown("np.allclose")).to_contain_text("True")
    expect(shown("void root")).to_contain_text("y as expected")

    saxpy = cell_with(tour, "void saxpy")
    edit(tour, saxpy, "--local 64", "--local 1")
    expect(tour.run(saxpy)).to_contain_text("previous edit")
    edit(tour, saxpy, "x[i];", "x[i]")
    expect(tour.editor(saxpy).locator(".wb-mark")).to_have_text(["]"])

    count = cell_with(tour, "void count")
    shown("void count").locator(".wb-diagnostic", has_text="race").click()
    expect(tour.editor(count)).to_be_focused()
    edit(tour, count, "*total += 1;", "atomic_inc(total);")
    expect(tour.run(count)).to_contain_text("no findings")
    assert lab.errors == []


def test_each_slider_of_the_gallery_redraws_its_picture(lab):
    gallery = lab.open_notebook(copy(lab, "gallery.ipynb"))
    gallery.run_all()
    for name in ("explore", "evolve", "orbit"):
        gallery.select(index := cell_with(gallery, f"def {name}"))
        image, sliders = gallery.output(index).locator("img"), gallery.output(index).get_by_role("slider")
        expect(sliders).to_have_count(2)
        for slider in sliders.all():
            before = image.get_attribute("src")
            slider.press("ArrowRight")
            expect(image).not_to_have_attribute("src", before)

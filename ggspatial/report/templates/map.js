// Switches views, keeps the map's proportions, and says what lies under the pointer.
(async () => {
  const data = JSON.parse(document.getElementById("data").textContent)
  await Bokeh.embed.embed_item(data.figure)
  const named = (name) => Bokeh.documents[0].get_model_by_name(name)
  const {x_range: xs, y_range: ys} = named("map")
  const whole = {x: (xs.start + xs.end) / 2, y: (ys.start + ys.end) / 2,
                 width: xs.end - xs.start, height: ys.end - ys.start}
  const box = document.getElementById("map")
  const tip = document.getElementById("tip")
  const streets = document.getElementById("streets")
  const hint = tip.textContent
  let view = "regions"

  function look(x, y, perPixel) {
    xs.setv({start: x - perPixel * box.clientWidth / 2, end: x + perPixel * box.clientWidth / 2})
    ys.setv({start: y - perPixel * box.clientHeight / 2, end: y + perPixel * box.clientHeight / 2})
  }

  function zoom(factor) {
    if (factor) {
      look((xs.start + xs.end) / 2, (ys.start + ys.end) / 2, factor * (xs.end - xs.start) / box.clientWidth)
    } else {
      look(whole.x, whole.y, 1.04 * Math.max(whole.width / box.clientWidth, whole.height / box.clientHeight))
    }
  }

  function show() {
    const opacity = streets?.checked ? 0.6 : 1
    named("effect").visible = view === "effect"
    named("effect").glyph.fill_alpha = opacity
    named("regions").glyph.fill_alpha = view === "regions" ? opacity : 0
    named("regions").glyph.line_alpha = view === "regions" ? 1 : 0.35
    named("rows").visible = view === "rows"
    named("badges").visible = named("numbers").visible = view === "regions"
    if (streets) named("streets").visible = streets.checked
    for (const button of document.querySelectorAll("[data-view]")) {
      button.setAttribute("aria-pressed", button.dataset.view === view)
    }
    for (const part of document.querySelectorAll("[data-views]")) {
      part.hidden = !part.dataset.views.split(" ").includes(view)
    }
    tip.textContent = hint
  }

  // A point is inside a shape if a ray from it crosses the shape's rings an odd number of times.
  function areaAt(x, y) {
    const shapes = named(view).data_source.data
    const found = shapes.xs.findIndex((parts, shape) => {
      let inside = false
      parts.forEach((rings, part) => rings.forEach((px, ring) => {
        const py = shapes.ys[shape][part][ring]
        for (let i = 1; i < px.length; i++) {
          if ((py[i] > y) === (py[i - 1] > y)) continue
          if (x < px[i] + (px[i - 1] - px[i]) * (y - py[i]) / (py[i - 1] - py[i])) inside = !inside
        }
      }))
      return inside
    })
    return data.tips[view][found]
  }

  function rowAt(x, y) {
    const rows = named("rows").data_source.data
    let nearest = -1
    let least = (18 * (xs.end - xs.start) / box.clientWidth) ** 2  // a fingertip
    for (let i = 0; i < rows.x.length; i++) {
      const squared = (rows.x[i] - x) ** 2 + (rows.y[i] - y) ** 2
      if (squared < least) [nearest, least] = [i, squared]
    }
    return nearest < 0 ? undefined : data.facts.map((fact) => `${fact.name}: ${fact.texts[fact.codes[nearest]]}`)
  }

  function describe(event) {
    const edges = box.getBoundingClientRect()
    const x = xs.start + (xs.end - xs.start) * (event.clientX - edges.left) / edges.width
    const y = ys.end - (ys.end - ys.start) * (event.clientY - edges.top) / edges.height
    tip.textContent = (view === "rows" ? rowAt(x, y) : areaAt(x, y))?.join("\n") ?? hint
  }

  for (const button of document.querySelectorAll("[data-view]")) {
    button.onclick = () => { view = button.dataset.view; show() }
  }
  for (const button of document.querySelectorAll("[data-zoom]")) {
    button.onclick = () => zoom(Number(button.dataset.zoom))
  }
  streets?.addEventListener("change", show)
  box.addEventListener("pointerdown", describe, true)
  box.addEventListener("pointermove", describe, true)
  let lastWidth = 0
  new ResizeObserver(() => {
    zoom(lastWidth && box.clientWidth / lastWidth)
    lastWidth = box.clientWidth
  }).observe(box)
  show()
  document.body.dataset.ready = "true"
})()

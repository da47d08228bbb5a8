// Switches views, keeps the map's proportions, and says what lies under the pointer.
(async () => {
  const byId = (id) => document.getElementById(id)
  const all = (selector) => document.querySelectorAll(selector)
  const data = JSON.parse(byId("data").textContent)
  await Bokeh.embed.embed_item(data.figure)
  const named = (name) => Bokeh.documents[0].get_model_by_name(name)
  const {x_range: xs, y_range: ys} = named("map")
  const whole = {x: (xs.start + xs.end) / 2, y: (ys.start + ys.end) / 2,
                 width: xs.end - xs.start, height: ys.end - ys.start}
  const rows = named("plain").data_source.data
  const nPlaces = new Set(Array.from(rows.x, (x, row) => `${x} ${rows.y[row]}`)).size
  const [map, tip, streets] = ["map", "tip", "streets"].map(byId)
  const hint = tip.textContent
  const FINGERTIP = 18  // pixels
  let view = "regions"
  let pinned = null  // a spot, with the rows there and the turn of the one that is shown

  const perPixel = () => (xs.end - xs.start) / map.clientWidth
  const wholePerPixel = () => 1.04 * Math.max(whole.width / map.clientWidth, whole.height / map.clientHeight)

  function look(x, y, scale) {
    xs.setv({start: x - scale * map.clientWidth / 2, end: x + scale * map.clientWidth / 2})
    ys.setv({start: y - scale * map.clientHeight / 2, end: y + scale * map.clientHeight / 2})
  }

  function zoom(factor) {
    if (factor) look((xs.start + xs.end) / 2, (ys.start + ys.end) / 2, factor * perPixel())
    else look(whole.x, whole.y, wholePerPixel())
  }

  // Dots grow as they get room, and the scale bar keeps a round length.
  function rescale() {
    const room = Math.sqrt(whole.width * whole.height / nPlaces) / perPixel()
    const size = Math.round(Math.min(Math.max(0.55 * room, 3), 13))
    named("plain").glyph.size = Math.max(1, size - 3) * (size > 5 ? 0.7 : 1.2)
    for (const name of data.colourings) named(name).glyph.setv({size, line_alpha: size > 5 ? 0.6 : 0})
    if (!data.metres) return
    const most = 110 * perPixel() * data.metres
    const length = [5, 2, 1].map((digit) => digit * 10 ** Math.floor(Math.log10(most))).find((round) => round <= most)
    byId("scale").hidden = false
    byId("scale").style.width = `${110 * length / most}px`
    byId("scale").textContent = length >= 1000 ? `${length / 1000} km` : `${Number(length.toPrecision(1))} m`
  }

  function spotAt(x, y) {
    const isOfRows = data.colourings.includes(view)
    return {x, y, rows: isOfRows ? pointsNear(rows, x, y, FINGERTIP * perPixel()) : [], turn: 0}
  }

  function describe(spot) {
    if (spot.rows.length) return linesOf(data.facts, spot.rows[spot.turn])
    const region = data.regions[spot.region ?? shapeAt(named("regions").data_source.data, spot.x, spot.y)]
    if (!region || view === "regions") return region ?? [hint]
    return [`This spot, in ${region[0].toLowerCase()}`, ...linesOf(data.sites.facts, siteAt(data.sites, spot.x, spot.y))]
  }

  function pin(spot) {
    pinned = spot
    const row = spot?.rows[spot.turn]
    named("mark").data_source.data = spot ? {x: [rows.x[row] ?? spot.x], y: [rows.y[row] ?? spot.y]} : {x: [], y: []}
    tip.textContent = spot ? describe(spot).join("\n") : hint
    byId("box").className = spot ? "pinned" : ""
    byId("close").hidden = !spot
    byId("next").hidden = !(spot?.rows.length > 1)
    byId("next").textContent = `${spot?.turn + 1} of ${spot?.rows.length} here \u203a`
    if (spot) byId("box").scrollIntoView({block: "start"})
  }

  function show() {
    const opacity = streets?.checked ? 0.6 : 1
    const isOfRows = data.colourings.includes(view)
    named("effect").visible = view === "effect"
    named("effect").glyph.fill_alpha = opacity
    named("regions").glyph.setv({fill_alpha: view === "regions" ? opacity : 0, line_alpha: view === "regions" ? 1 : 0.35})
    named("plain").visible = !isOfRows
    for (const name of data.colourings) named(name).visible = view === name
    named("badges").visible = named("numbers").visible = view === "regions"
    if (streets) named("streets").visible = streets.checked
    for (const button of all("[data-view]")) button.setAttribute("aria-pressed", button.dataset.view === view)
    for (const part of all("[data-views]")) part.hidden = !part.dataset.views.split(" ").includes(view)
    pin(isOfRows && pinned?.rows.length ? pinned : null)
  }

  function spotOf(event) {
    const edges = map.getBoundingClientRect()
    return spotAt(xs.start + (xs.end - xs.start) * (event.clientX - edges.left) / edges.width,
                  ys.end - (ys.end - ys.start) * (event.clientY - edges.top) / edges.height)
  }

  let pressed = null
  map.addEventListener("pointerdown", (event) => { pressed = event }, true)
  map.addEventListener("pointerup", (event) => {
    const isDrag = Math.hypot(event.clientX - pressed?.clientX, event.clientY - pressed?.clientY) > 6
    if (pressed && !isDrag) pin(spotOf(event))
    pressed = null
  }, true)
  map.addEventListener("pointermove", (event) => {
    if (!pinned && !event.buttons) tip.textContent = describe(spotOf(event)).join("\n")
  }, true)
  byId("close").onclick = () => pin(null)
  byId("next").onclick = () => pin({...pinned, turn: (pinned.turn + 1) % pinned.rows.length})
  byId("search")?.addEventListener("submit", (event) => {
    event.preventDefault()
    const wanted = event.target.querySelector("input").value
    const found = rowsWithId(data.facts[0], rows.x.length, wanted)
    if (found.length && !data.colourings.includes(view)) view = "rows"
    show()
    pin(found.length ? {rows: found, turn: 0} : null)
    if (found.length) look(rows.x[found[0]], rows.y[found[0]], Math.min(perPixel(), wholePerPixel() / 8))
    else tip.textContent = `No record on this map has the id ${wanted}`
    byId("box").scrollIntoView({block: "start"})
  })
  for (const button of all("[data-region]")) {
    const region = Number(button.dataset.region)
    const {x, y} = named("badges").data_source.data
    button.onclick = () => pin({x: x[region], y: y[region], region, rows: []})
  }
  for (const button of all("[data-view]")) button.onclick = () => { view = button.dataset.view; show() }
  for (const button of all("[data-zoom]")) button.onclick = () => zoom(Number(button.dataset.zoom))
  streets?.addEventListener("change", show)
  xs.change.connect(rescale)
  new ResizeObserver(() => zoom(0)).observe(map)
  zoom(0)
  show()
  document.body.dataset.ready = "true"
})()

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
  const source = named("plain").data_source
  const places = source.data
  const borders = named("borders").data_source
  const nPlaces = places.x.length
  const arePolygons = "xs" in places
  const colourings = Object.keys(data.classes)
  const [map, tip, streets, date, variation] = ["map", "tip", "streets", "date", "variation"].map(byId)
  const hint = tip.textContent
  const FINGERTIP = 18  // pixels
  const DOT = 6  // pixels within which a dot answers, where the ground under it can too
  const SHORTEST_BORDER = 60  // pixels
  const NO_ROW = 255  // a class beyond every key
  const [INK, CHOSEN] = ["#222222", "#d4145a"]  // of borders
  const rowsAt = Array.from({length: nPlaces}, () => [])
  data.placeOf.forEach((place, row) => rowsAt[place].push(row))
  const jumps = {...named("jumps").data_source.data}
  const reasons = data.facts.find((fact) => fact.name === "Suspect price")
  const suspects = [...data.placeOf.keys()].filter((row) => reasons && textOf(reasons, row))
  const atSuspects = (column) => suspects.map((row) => column[data.placeOf[row]])
  named("suspects").data_source.data = {x: atSuspects(places.x), y: atSuspects(places.y)}
  let standing = []  // the row whose colour each place has, if any
  let view = "regions"
  let pinned = null  // a spot, with its place if a row is meant

  const isOfRows = () => colourings.includes(view)
  const centre = () => [(xs.start + xs.end) / 2, (ys.start + ys.end) / 2]
  const perPixel = () => (xs.end - xs.start) / map.clientWidth
  const wholePerPixel = () => 1.04 * Math.max(whole.width / map.clientWidth, whole.height / map.clientHeight)

  function look(x, y, scale) {
    xs.setv({start: x - scale * map.clientWidth / 2, end: x + scale * map.clientWidth / 2})
    ys.setv({start: y - scale * map.clientHeight / 2, end: y + scale * map.clientHeight / 2})
  }

  function zoom(factor) {
    if (factor) look(...centre(), factor * perPixel())
    else look(whole.x, whole.y, wholePerPixel())
  }

  // A label that would cover another is left out. The chosen border's comes first, and then the largest.
  function labelBorders() {
    const kept = pinned?.border >= 0 ? [pinned.border] : []
    const covers = (a, b) => Math.abs(jumps.x[a] - jumps.x[b]) < 60 * perPixel() && Math.abs(jumps.y[a] - jumps.y[b]) < 36 * perPixel()
    for (const border of data.borders.keys()) if (!kept.some((other) => covers(border, other))) kept.push(border)
    named("jumps").data_source.data = Object.fromEntries(
      Object.entries(jumps).map(([name, column]) => [name, kept.map((border) => column[border])]))
  }

  // Dots grow as they get room, and the scale bar keeps a round length, true at the middle of the view.
  function rescale() {
    const room = Math.sqrt(whole.width * whole.height / nPlaces) / perPixel()
    const size = Math.round(Math.min(Math.max(0.55 * room, 3), 13))
    if (!arePolygons) {
      named("plain").glyph.size = Math.max(1, size - 3) * (size > 5 ? 0.7 : 1.2)
      for (const name of colourings) named(name).glyph.setv({size, line_alpha: size > 5 ? 0.6 : 0})
    }
    labelBorders()
    if (!data.metres) return
    const most = 110 * perPixel() * data.metres / (data.radius ? Math.cosh(centre()[1] / data.radius) : 1)
    const length = [5, 2, 1].map((digit) => digit * 10 ** Math.floor(Math.log10(most))).find((round) => round <= most)
    byId("scale").hidden = false
    byId("scale").style.width = `${110 * length / most}px`
    byId("scale").textContent = length >= 1000 ? `${length / 1000} km` : `${Number(length.toPrecision(1))} m`
  }

  // A place's rows are in order of date or, with no dates, of prediction.
  function choices(place) {
    const chosen = Number(date?.value ?? -1)
    return chosen < 0 ? rowsAt[place] : rowsAt[place].filter((row) => data.dateOf[row] === chosen)
  }

  function chooseRows() {
    standing = rowsAt.map((_, place) => {
      const rows = choices(place)
      return rows[data.dateOf ? rows.length - 1 : rows.length >> 1]
    })
  }

  function paint() {
    if (!isOfRows()) return
    standing.forEach((row, place) => { places.class[place] = data.classes[view][row] ?? NO_ROW })
    source.change.emit()
  }

  function spotAt(x, y) {
    if (view === "borders") return {x, y, place: -1, border: lineNear(borders.data, x, y, FINGERTIP * perPixel())}
    if (view === "variation") return {x, y, place: -1}
    if (arePolygons) return {x, y, place: shapeAt(places, x, y)}
    const reach = isOfRows() ? FINGERTIP : view === "regions" ? DOT : 0
    return {x, y, place: pointNear(places, x, y, reach * perPixel())}
  }

  function describeVariation(spot) {
    const {change, average, verdict, facts} = data.variations[variation.selectedIndex]
    const isOnMap = spot && facts.length && shapeAt(named("regions").data_source.data, spot.x, spot.y) >= 0
    if (!isOnMap) return [[change, ...average, verdict]]
    return [[change, ...linesOf(facts, siteAt(data.sites, spot.x, spot.y)), average[0], verdict]]
  }

  // Blocks of lines, each under its own heading.
  function describe(spot) {
    if (view === "borders") {
      return [data.borders[spot?.border] ?? [data.borders.length ? "Point at a line, or tap it." : "No border to show: see below"]]
    }
    if (view === "variation") return describeVariation(spot)
    if (!spot) return [[hint]]
    const region = data.regions[spot.region ?? shapeAt(named("regions").data_source.data, spot.x, spot.y)]
    const row = standing[spot.place]
    const ofRow = row === undefined ? [] : linesOf(data.facts, row)
    if (isOfRows() && spot.place >= 0) {
      const names = linesOf(data.facts.slice(0, data.nNames), rowsAt[spot.place][0])
      return [ofRow.length ? ofRow : [...names, "No record at this date"]]
    }
    if (view === "regions" && ofRow.length) return [region, ["One record here", ...ofRow]].filter(Boolean)
    if (!region) return [[hint]]
    if (view === "regions") return [region]
    return [[`This spot, in ${region[0].toLowerCase()}`, ...linesOf(data.sites.facts, siteAt(data.sites, spot.x, spot.y))]]
  }

  function say(blocks) {
    tip.replaceChildren(...blocks.map(([heading, ...rest]) => {
      const block = document.createElement("div")
      block.append(Object.assign(document.createElement("b"), {textContent: heading}), ...rest.map((line) => `\n${line}`))
      return block
    }))
  }

  // The view comes close enough for the line to be seen.
  function goToBorder(border) {
    const spot = {x: jumps.x[border], y: jumps.y[border], border, place: -1}
    const extent = (paths) => {
      const values = paths.filter((_, part) => borders.data.shape[part] === border).flatMap((path) => [...path])
      return values.reduce((a, b) => Math.max(a, b)) - values.reduce((a, b) => Math.min(a, b))
    }
    const scale = Math.min(perPixel(), Math.max(extent(borders.data.xs), extent(borders.data.ys)) / SHORTEST_BORDER)
    if (scale < 0.99 * wholePerPixel()) look(spot.x, spot.y, scale)
    pin(spot)
  }

  function pin(spot) {
    pinned = spot
    const isOnDot = spot?.place >= 0 && !arePolygons
    const [x, y] = isOnDot ? [places.x[spot.place], places.y[spot.place]] : [spot?.x, spot?.y]
    named("mark").data_source.data = spot && view !== "borders" ? {x: [x], y: [y]} : {x: [], y: []}
    borders.data = {...borders.data, colour: borders.data.shape.map((border) => border === spot?.border ? CHOSEN : INK)}
    labelBorders()
    say(describe(spot))
    const rows = spot?.place >= 0 && view !== "effect" ? choices(spot.place) : []
    byId("box").className = spot ? "pinned" : ""
    byId("close").hidden = !spot
    byId("next").hidden = rows.length < 2
    byId("next").textContent = `${rows.indexOf(standing[spot?.place]) + 1} of ${rows.length} here \u203a`
    if (spot?.border >= 0) {
      byId("next").hidden = data.borders.length < 2
      byId("next").textContent = `${spot.border + 1} of ${data.borders.length} \u203a`
    }
    if (spot) byId("box").scrollIntoView({block: "start"})
  }

  function stand(row) {
    standing[data.placeOf[row]] = row
    paint()
  }

  function show() {
    const opacity = streets?.checked ? 0.6 : 1
    named("effect").visible = view === "effect"
    named("effect").glyph.fill_alpha = opacity
    const chosen = view === "variation" ? variation.selectedIndex : -1
    data.variations.forEach((_, number) => {
      named(`variation ${number}`)?.setv({visible: number === chosen})
      named(`variation ${number}`)?.glyph.setv({fill_alpha: opacity})
    })
    named("borders").visible = named("jumps").visible = view === "borders"
    named("regions").glyph.setv({fill_alpha: {regions: opacity, borders: 0.35}[view] ?? 0, line_alpha: view === "regions" ? 1 : 0.35})
    named("plain").visible = !isOfRows() && view !== "borders"
    for (const name of colourings) {
      named(name).visible = view === name
      if (arePolygons) named(name).glyph.fill_alpha = opacity
    }
    named("suspects").visible = view === "errors"
    named("badges").visible = named("numbers").visible = view === "regions"
    if (streets) named("streets").visible = streets.checked
    for (const button of all("[data-view]")) button.setAttribute("aria-pressed", button.dataset.view === view)
    for (const part of all("[data-views]")) {
      part.hidden = !part.dataset.views.split(" ").some((name) => name === view || name === `variation-${chosen}`)
    }
    paint()
    if (view === "borders" && data.borders.length) goToBorder(0)
    else pin(!["borders", "effect", "variation"].includes(view) && pinned?.place >= 0 ? pinned : null)
  }

  function lookUp(wanted) {
    const found = data.facts.slice(0, data.nNames).map((names) => rowsWithId(names, data.placeOf.length, wanted))
      .find((rows) => rows.length)
    if (found && !isOfRows()) view = "rows"
    show()
    if (!found) {
      pin(null)
      say([[`No record on this map is named ${wanted}`]])
      return
    }
    // A name that several places share leads to each in turn.
    const namesakes = [...new Set(found.map((row) => data.placeOf[row]))]
    const turn = (namesakes.indexOf(pinned?.place) + 1) % namesakes.length
    const place = namesakes[turn]
    const row = found.includes(standing[place]) ? standing[place] : found.findLast((each) => choices(place).includes(each))
    if (row !== undefined) stand(row)
    pin({x: places.x[place], y: places.y[place], place})
    if (namesakes.length > 1) {
      say([[`${turn + 1} of ${namesakes.length} places of this name. Find again for the next.`], ...describe(pinned)])
    }
    look(places.x[place], places.y[place], Math.min(perPixel(), wholePerPixel() / (date || arePolygons ? 2 : 8)))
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
    if (!pinned && !event.buttons) say(describe(spotOf(event)))
  }, true)
  byId("close").onclick = () => pin(null)
  byId("next").onclick = () => {
    if (view === "borders") return goToBorder((pinned.border + 1) % data.borders.length)
    const rows = choices(pinned.place)
    stand(rows[(rows.indexOf(standing[pinned.place]) + 1) % rows.length])
    pin(pinned)
  }
  byId("search")?.addEventListener("submit", (event) => {
    event.preventDefault()
    lookUp(event.target.querySelector("input").value)
    byId("box").scrollIntoView({block: "start"})
  })
  variation?.addEventListener("change", show)
  date?.addEventListener("change", () => { chooseRows(); show() })
  for (const button of all("[data-step]")) button.onclick = () => {
    const last = date.options.length - 1
    date.selectedIndex = Math.min(Math.max((date.selectedIndex || last + 1) + Number(button.dataset.step), 1), last)
    date.dispatchEvent(new Event("change"))
  }
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") return pin(null)
    const step = {ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1]}[event.key]
    if (!step || event.altKey || event.metaKey || event.target.matches("input[type=search], select")) return
    event.preventDefault()
    const [x, y] = centre()
    look(x + step[0] * (xs.end - xs.start) / 5, y + step[1] * (ys.end - ys.start) / 5, perPixel())
  })
  for (const button of all("[data-region]")) {
    const region = Number(button.dataset.region)
    const {x, y} = named("badges").data_source.data
    button.onclick = () => pin({x: x[region], y: y[region], region, place: -1})
  }
  for (const button of all("[data-border]")) button.onclick = () => goToBorder(Number(button.dataset.border))
  let suspectTurn = -1
  byId("suspect")?.addEventListener("click", () => {
    suspectTurn = (suspectTurn + 1) % suspects.length
    const place = data.placeOf[suspects[suspectTurn]]
    stand(suspects[suspectTurn])
    pin({x: places.x[place], y: places.y[place], place})
    say([[`Suspect ${suspectTurn + 1} of ${suspects.length}`], ...describe(pinned)])
    look(places.x[place], places.y[place], Math.min(perPixel(), wholePerPixel() / 4))
  })
  for (const button of all("[data-view]")) button.onclick = () => { view = button.dataset.view; show() }
  for (const button of all("[data-zoom]")) button.onclick = () => zoom(Number(button.dataset.zoom))
  streets?.addEventListener("change", show)
  xs.change.connect(rescale)
  ys.change.connect(rescale)
  // A view of everything stays one, and any other keeps its middle and its scale.
  let before = {width: map.clientWidth, whole: wholePerPixel()}
  new ResizeObserver(() => {
    if (!map.clientWidth || !map.clientHeight) return
    const scale = (xs.end - xs.start) / before.width
    look(...centre(), Math.abs(scale / before.whole - 1) < 1e-6 ? wholePerPixel() : scale)
    before = {width: map.clientWidth, whole: wholePerPixel()}
  }).observe(map)
  zoom(0)
  chooseRows()
  show()
  document.body.dataset.ready = "true"
})()

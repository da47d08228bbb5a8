// What lies at a place. Shapes and points are columns of coordinates, as Bokeh holds them.

// A point is inside a shape if a ray from it crosses the shape's rings an odd number of times.
function shapeAt(shapes, x, y) {
  return shapes.xs.findIndex((parts, shape) => {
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
}

// The nearest of the points that `counts` within reach, or -1.
function pointNear(points, x, y, reach, counts = () => true) {
  let found = -1
  let least = reach ** 2
  for (let i = 0; i < points.x.length; i++) {
    const squared = (points.x[i] - x) ** 2 + (points.y[i] - y) ** 2
    if (squared < least && counts(i)) [found, least] = [i, squared]
  }
  return found
}

// The shape of the nearest line within reach, or -1.
function lineNear(lines, x, y, reach) {
  let found = -1
  let least = reach
  lines.xs.forEach((px, part) => {
    const py = lines.ys[part]
    for (let i = 1; i < px.length; i++) {
      const [dx, dy] = [px[i] - px[i - 1], py[i] - py[i - 1]]
      const along = Math.min(Math.max(((x - px[i - 1]) * dx + (y - py[i - 1]) * dy) / (dx * dx + dy * dy), 0), 1)
      const gap = Math.hypot(px[i - 1] + along * dx - x, py[i - 1] + along * dy - y)
      if (gap < least) [found, least] = [lines.shape[part], gap]
    }
  })
  return found
}

function siteAt(sites, x, y) {
  return sites.ofPatch[shapeAt(sites.patches, x, y)] ?? pointNear(sites, x, y, Infinity)
}

function textOf(fact, row) {
  return fact.texts[fact.codes ? fact.codes[row] : row]
}

function linesOf(facts, row) {
  return facts.filter((fact) => textOf(fact, row)).map((fact) => `${fact.name}: ${textOf(fact, row)}`)
}

// Case, punctuation and leading zeros count only if they tell two ids apart. Failing all else, an id's first part will do.
function rowsWithId(ids, nRows, wanted) {
  const loose = (text) => text.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "").replace(/^0+(?=.)/, "")
  const rows = Array.from({length: nRows}, (_, row) => row)
  const exact = rows.filter((row) => textOf(ids, row) === wanted.trim())
  if (exact.length) return exact
  const alike = rows.filter((row) => loose(textOf(ids, row)) === loose(wanted))
  if (alike.length || !loose(wanted)) return alike
  return rows.filter((row) => loose(textOf(ids, row).split(/[^\p{L}\p{N}]/u)[0]) === loose(wanted))
}

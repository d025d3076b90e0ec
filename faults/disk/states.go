package disk

import (
	"iter"
	"math/bits"
	"math/rand/v2"
	"slices"
)

const (
	maxExhaustive = 10  // variables of which every subset is tried
	maxRepeats    = 128 // samples in a row with nothing new, before a moment counts as exhausted
)

// States yields distinct states that a power cut at this moment could leave,
// the most telling first: everything lost; then, in turns, single losses, single
// survivals, tears and whole files; every subset, if few things are at risk; and
// random samples, until they stop finding new states.
func (m *Moment) States(model Model, seed uint64) iter.Seq[*State] {
	return func(yield func(*State) bool) {
		g := generator{m.space(model, zerosWritten), rand.New(rand.NewPCG(seed, 0))}
		seen := map[uint64]bool{}
		repeats := 0
		offer := func(c choice) bool {
			state := g.state(c)
			if seen[state.hash] {
				repeats++
				return true
			}
			seen[state.hash] = true
			repeats = 0
			return yield(state)
		}
		for _, choices := range []iter.Seq[choice]{g.extremes, g.singles, g.subsets} {
			for c := range choices {
				if !offer(c) {
					return
				}
			}
		}
		repeats = 0
		for repeats < maxRepeats && len(g.variables) > 0 {
			if !offer(g.sample()) {
				return
			}
		}
	}
}

type generator struct {
	*space
	random *rand.Rand
}

func nothing(variable) bool    { return false }
func everything(variable) bool { return true }
func isEntry(v variable) bool  { return v.file == noNode }
func isPage(v variable) bool   { return v.page != nil }

func (g generator) extremes(yield func(choice) bool) {
	isMetadata := func(v variable) bool { return !isPage(v) }
	for _, kept := range []func(variable) bool{nothing, isEntry, isMetadata} {
		if !yield(g.keeping(kept)) {
			return
		}
	}
}

func (g generator) shuffled(pass func(variable) bool) []variable {
	variables := slices.DeleteFunc(slices.Clone(g.variables), func(v variable) bool { return !pass(v) })
	g.random.Shuffle(len(variables), func(i, j int) { variables[i], variables[j] = variables[j], variables[i] })
	return variables
}

// singles lets the kinds of state take turns, so that a caller who takes only a
// few states gets some of each.
func (g generator) singles(yield func(choice) bool) {
	files := map[nodeID]bool{noNode: true}
	oneForEachFile := g.shuffled(func(v variable) bool {
		first := !files[v.file]
		files[v.file] = true
		return first
	})
	kinds := []struct {
		variables []variable
		choose    func(variable) choice
	}{
		{g.shuffled(everything), g.onlyLost},
		{g.shuffled(everything), g.onlyKept},
		{g.shuffled(isPage), g.onlyTorn},
		{oneForEachFile, func(of variable) choice {
			return g.keeping(func(v variable) bool { return v.file != of.file })
		}},
		{oneForEachFile, func(of variable) choice {
			return g.keeping(func(v variable) bool { return v.file == of.file || isEntry(v) })
		}},
	}
	for i := range g.variables {
		for _, kind := range kinds {
			if i < len(kind.variables) && !yield(kind.choose(kind.variables[i])) {
				return
			}
		}
	}
}

func (g generator) onlyLost(lost variable) choice {
	return g.keeping(func(v variable) bool { return v != lost })
}

// onlyKept also keeps the names and the length through which data can be seen.
func (g generator) onlyKept(kept variable) choice {
	c := g.keeping(func(v variable) bool {
		return !isEntry(kept) && (isEntry(v) || v.file == kept.file && !isPage(v))
	})
	g.keep(c, kept)
	return c
}

func (g generator) onlyTorn(v variable) choice {
	c := g.keeping(everything)
	c.picks[v.pick] = g.tear(v, int64(len(v.page.versions)))
	return c
}

// tear mixes a version of a page with an earlier one. Half the time the write
// stops at a sector, and otherwise its sectors land in any order.
func (g generator) tear(v variable, upTo int64) pick {
	p := pick{upTo: upTo}
	if g.random.IntN(2) == 0 {
		p.older = g.random.Int64N(upTo)
	}
	o := possibleContents{fileVersions: g.files[v.file], logEnd: wholeLog}
	o.saved, o.savedHoles = o.resizes, o.holes
	differing := o.page(v.page, upTo).differing(o.page(v.page, p.older))
	count := bits.OnesCount8(uint8(differing))
	switch {
	case count < 2:
		p.torn = differing
	case g.random.IntN(2) == 0:
		p.torn = differing
		for range 1 + g.random.IntN(count-1) {
			p.torn &= p.torn - 1
		}
	default:
		for p.torn == 0 || p.torn == differing {
			p.torn = differing & sectorSet(g.random.Uint32())
		}
	}
	return p
}

func (g generator) subsets(yield func(choice) bool) {
	if !yield(g.keeping(everything)) || len(g.variables) > maxExhaustive {
		return
	}
	for _, lost := range g.random.Perm(1 << len(g.variables)) {
		c := g.keeping(everything)
		for i, v := range g.variables {
			if lost&(1<<i) != 0 {
				c.lose(v)
			}
		}
		if !yield(c) {
			return
		}
	}
}

// sample draws a rate of loss first, so that light and heavy losses are both common.
// The rate for entries is cubed to keep it low, since one lost directory hides all
// that lies below it, and most samples would be the same empty folder.
func (g generator) sample() choice {
	c := g.keeping(everything)
	dataRate, entryRate := g.random.Float64(), g.random.Float64()
	entries := 0
	for _, v := range g.variables {
		switch {
		case isEntry(v):
			entries++
			if g.model != Linux && g.random.Float64() < entryRate*entryRate*entryRate {
				c.lose(v)
			}
		case g.random.Float64() >= dataRate:
		case isPage(v):
			c.picks[v.pick] = g.samplePage(v)
		default:
			c.picks[v.pick] = g.sampleLength(g.files[v.file])
		}
	}
	if g.model == Linux && entries > 0 && g.random.IntN(2) == 0 {
		c.lose(g.variables[g.random.IntN(entries)])
	}
	return c
}

func (g generator) samplePage(v variable) pick {
	versions := int64(len(v.page.versions))
	switch g.random.IntN(3) {
	case 0:
		return pick{}
	case 1:
		return pick{upTo: g.random.Int64N(versions)}
	}
	return g.tear(v, 1+g.random.Int64N(versions))
}

func (g generator) sampleLength(h *fileVersions) pick {
	i := g.random.IntN(len(h.growths))
	size, before := h.growths[i].size, h.durable.size
	if i > 0 {
		before = h.growths[i-1].size
	}
	switch g.random.IntN(3) {
	case 0:
		return pick{}
	case 1:
		return pick{upTo: size}
	}
	return pick{upTo: size - 1 - g.random.Int64N(max(1, size-before))} // rounds down to a page
}

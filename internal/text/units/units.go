// Package units formats measurements for people, to three significant digits.
package units

import (
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Duration formats nanoseconds, as in "12.3 µs".
func Duration(ns float64) string { return scaled(ns, " ns", " µs", " ms", " s") }

// Count formats a count or a rate, as in "1.23 M".
func Count(n float64) string { return scaled(n, "", " k", " M", " G") }

// ParseCount reads a finite number that may end in k or M, as in "50k".
func ParseCount(text string) (float64, error) {
	n, err := strconv.ParseFloat(strings.NewReplacer("k", "e3", "K", "e3", "M", "e6").Replace(text), 64)
	if math.IsNaN(n) || math.IsInf(n, 0) {
		return 0, strconv.ErrRange
	}
	return n, err
}

// Bytes formats a size, as in "1.5 MiB".
func Bytes(n float64) string { return humanize.IBytes(uint64(max(n, 0))) }

// Number formats a plain number, as in "0.0156".
func Number(n float64) string { return scaled(n, "") }

// Whole formats a number in full, as in "1,048,576".
func Whole(n float64) string { return humanize.Commaf(n) }

// Percent formats a share with one decimal, as in "12.5%", so that a column lines up.
func Percent(share float64) string { return strconv.FormatFloat(100*share, 'f', 1, 64) + "%" }

// Counted formats an exact number of things, as in "1,024 queues".
func Counted[N int | int64](n N, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}

func scaled(value float64, units ...string) string {
	// Rounding comes first, so that 999.7 moves up to the next unit.
	value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'e', 2, 64), 64) // it parses what was just formatted
	for len(units) > 1 && math.Abs(value) >= 1000 {
		value /= 1000
		units = units[1:]
	}
	decimals := 0
	if size := math.Abs(value); size > 0 && size < 100 {
		decimals = 2 - int(math.Floor(math.Log10(size)+1e-9))
	}
	return strconv.FormatFloat(value, 'f', decimals, 64) + units[0]
}

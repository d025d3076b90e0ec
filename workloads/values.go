package workloads

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"
)

// Values are read from YAML nodes, not decoded into a struct, because decoding
// would cut 1.5 to 1 in silence and lose the lines.

type setter func(*yaml.Node) error

func into[T any](field *T, read func(*yaml.Node) (T, error)) setter {
	return func(node *yaml.Node) (err error) {
		*field, err = read(node)
		return err
	}
}

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func notA(node *yaml.Node, wanted string) error {
	if node.Kind != yaml.ScalarNode {
		return fmt.Errorf("it must be %s", wanted)
	}
	return fmt.Errorf("%.60q is not %s", node.Value, wanted)
}

func text[T ~string](node *yaml.Node) (T, error) {
	if node.Kind != yaml.ScalarNode {
		return "", notA(node, "text")
	}
	if isNull(node) {
		return "", nil
	}
	return T(node.Value), nil
}

func boolean(node *yaml.Node) (value bool, err error) {
	if node.Decode(&value) != nil {
		return false, notA(node, "true or false")
	}
	return value, nil
}

func number(node *yaml.Node) (float64, error) {
	value, err := strconv.ParseFloat(strings.ReplaceAll(node.Value, "_", ""), 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return 0, notA(node, "a number")
	}
	return value, nil
}

func whole[T int | int64](node *yaml.Node) (T, error) {
	value, err := number(node)
	if err != nil || value != math.Trunc(value) || math.Abs(value) > 1e12 {
		return 0, notA(node, "a whole number of at most 12 digits")
	}
	return T(value), nil
}

func inUnitsOf[T ~int64](unit, limit T) func(*yaml.Node) (T, error) {
	return func(node *yaml.Node) (T, error) {
		value, err := number(node)
		if err != nil || value < 0 || value > float64(limit/unit) {
			return 0, notA(node, fmt.Sprintf("a number from 0 to %d", int64(limit/unit)))
		}
		return T(value * float64(unit)), nil
	}
}

func duration(node *yaml.Node) (time.Duration, error) {
	value, err := time.ParseDuration(node.Value)
	if err != nil {
		return 0, notA(node, "a duration such as 500ms, 3s or 2m")
	}
	return value, nil
}

func byteCount(node *yaml.Node) (int64, error) {
	if _, err := number(node); err == nil {
		return whole[int64](node)
	}
	value, err := humanize.ParseBytes(node.Value)
	// The library drops commas, and would read "1,5KiB" as 15 KiB.
	if err != nil || value > 1<<50 || strings.Contains(node.Value, ",") {
		return 0, notA(node, "a size such as 100, 4KiB or 1GiB")
	}
	return int64(value), nil
}

// listOf reads a list, or a single item as a list of one.
func listOf[T any](read func(*yaml.Node) (T, error)) func(*yaml.Node) ([]T, error) {
	return func(node *yaml.Node) ([]T, error) {
		nodes := []*yaml.Node{node}
		if node.Kind == yaml.SequenceNode {
			nodes = node.Content
		}
		if len(nodes) > maxListItems {
			return nil, fmt.Errorf("%d items are over the limit of %d", len(nodes), maxListItems)
		}
		items := make([]T, len(nodes))
		for i, item := range nodes {
			var err error
			items[i], err = read(resolved(item))
			if err != nil && item.Line != node.Line {
				return nil, fmt.Errorf("line %d: %w", item.Line, err)
			} else if err != nil {
				return nil, err
			}
		}
		return items, nil
	}
}

// sizeRange reads a size, or a mapping of size or min and max, and weight.
func sizeRange(node *yaml.Node) (SizeRange, error) {
	if node.Kind != yaml.MappingNode {
		size, err := byteCount(node)
		return SizeRange{int(size), int(size), 1}, err
	}
	var size, low, high int64
	weight := 1.0
	if err := readKeys(node, map[string]setter{
		"size": into(&size, byteCount), "min": into(&low, byteCount), "max": into(&high, byteCount), "weight": into(&weight, number),
	}, map[string]int{}); err != nil {
		return SizeRange{}, err
	}
	switch {
	case size != 0 && low == 0 && high == 0:
		return SizeRange{int(size), int(size), weight}, nil
	case size == 0 && low != 0 && high != 0:
		return SizeRange{int(low), int(high), weight}, nil
	}
	return SizeRange{}, errors.New("give either size, or both min and max, above 0")
}

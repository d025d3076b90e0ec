package result

import (
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

// shardSet is a parsed Target.Shard: "2/3", or "1,3/3" after a merge that lacked some.
type shardSet struct {
	numbers []int
	of      int
}

func parseShards(text string) (shardSet, error) {
	invalid := fmt.Errorf("shard %.40q is not of the form I/N, with I from 1 to N", text)
	list, total, _ := strings.Cut(text, "/")
	of, err := strconv.Atoi(total)
	if err != nil {
		return shardSet{}, invalid
	}
	set := shardSet{of: of}
	for field := range strings.SplitSeq(list, ",") {
		number, err := strconv.Atoi(field)
		if err != nil || number < 1 || number > of {
			return shardSet{}, invalid
		}
		set.numbers = append(set.numbers, number)
	}
	return set, nil
}

func (s shardSet) String() string {
	if len(s.numbers) == s.of {
		return "1/1"
	}
	return joinNumbers(s.numbers, ",") + "/" + strconv.Itoa(s.of)
}

// missingShards starts the one doubt that a later merge can lift.
const missingShards = "missing shard "

// doubt names the absent shards of a sorted set, or is empty if there are none.
func (s shardSet) doubt() string {
	const maxNamed = 10
	var absent []int
	for number := 1; number <= s.of && len(absent) < maxNamed; number++ {
		if _, found := slices.BinarySearch(s.numbers, number); !found {
			absent = append(absent, number)
		}
	}
	if len(absent) == 0 {
		return ""
	}
	list := joinNumbers(absent, ", ")
	if more := s.of - len(s.numbers) - len(absent); more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	return fmt.Sprintf("%s%s of %d", missingShards, list, s.of)
}

func joinNumbers(numbers []int, separator string) string {
	fields := make([]string, len(numbers))
	for i, number := range numbers {
		fields[i] = strconv.Itoa(number)
	}
	return strings.Join(fields, separator)
}

// overlaps reports whether two series share a scenario, without listing either.
func (s Series) overlaps(t Series) bool {
	if s.Count == 0 || t.Count == 0 {
		return false
	}
	if s.First < t.First {
		s, t = t, s
	}
	// Find the least i ≥ 0 with s.First + i·s.Step ≡ t.First (mod t.Step).
	sFirst, sStep, sLast := s.bounds()
	tFirst, tStep, tLast := t.bounds()
	var gcd, inverse, shared, rest big.Int
	gcd.GCD(&inverse, nil, sStep, tStep)
	shared.DivMod(shared.Sub(tFirst, sFirst), &gcd, &rest)
	if rest.Sign() != 0 {
		return false
	}
	shared.Mod(shared.Mul(&shared, &inverse), rest.Div(tStep, &gcd))
	shared.Add(sFirst, shared.Mul(&shared, sStep))
	return shared.Cmp(sLast) <= 0 && shared.Cmp(tLast) <= 0
}

func (s Series) bounds() (first, step, last *big.Int) {
	number := func(n uint64) *big.Int { return new(big.Int).SetUint64(n) }
	last = new(big.Int).Mul(number(s.Step), number(s.Count-1))
	return number(s.First), number(max(s.Step, 1)), last.Add(last, number(s.First))
}

package result

import (
	"encoding/json"
	"fmt"

	"example.com/commitlab/internal/resultfile"
)

// The limits on the rows of a result. A report draws several charts for each case,
// so a page with more could not be opened. `bench run` refuses to plan more, so
// that it never writes a result that cannot be read.
const (
	MaxCases = 2_000
	MaxRuns  = 100_000
)

// CheckSize refuses a number of cases or runs that is over the limit.
func CheckSize(cases, runs int) error {
	switch {
	case cases > MaxCases:
		return fmt.Errorf("%d cases (stores × workloads × promises × sweep values) are over the limit of %d", cases, MaxCases)
	case runs > MaxRuns:
		return fmt.Errorf("%d runs in all are over the limit of %d", runs, MaxRuns)
	}
	return nil
}

// Read loads a benchmark's result from its folder or its file.
func Read(path string) (Bench, error) {
	read, err := resultfile.Read[sizeChecked](resultfile.Locate(path), KindBench)
	return Bench(read), err
}

// sizeChecked is a Bench that counts its rows before it decodes them. A row can take
// three bytes in the file and hundreds in memory, so afterwards would be too late.
type sizeChecked Bench

func (b *sizeChecked) UnmarshalJSON(data []byte) error {
	var rows struct {
		Summaries []struct{} `json:"summaries"`
		Runs      []struct{} `json:"runs"`
	}
	if err := json.Unmarshal(data, &rows); err != nil {
		return err
	}
	if err := CheckSize(len(rows.Summaries), len(rows.Runs)); err != nil {
		return err
	}
	return json.Unmarshal(data, (*Bench)(b))
}

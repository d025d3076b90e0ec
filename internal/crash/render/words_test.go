package render

import (
	"strings"
	"testing"

	crashresult "example.com/commitlab/internal/crash/result"
)

func TestAKnownSignatureIsWarnedOfWithItsCauses(t *testing.T) {
	const signature, cause = "durable/acknowledged-lost/power", "never-synced:log:acknowledged"
	result := crashresult.Crash{
		Known:  []string{signature, "cut-by-recovery:log"},
		Stores: []crashresult.Target{{Violations: []crashresult.Violation{{Signature: signature, Cause: cause}}}},
	}
	if warnings := hiddenBySignatures(result); len(warnings) != 1 || !strings.Contains(warnings[0], signature) || !strings.HasSuffix(warnings[0], cause) {
		t.Errorf("got %q", warnings)
	}
}

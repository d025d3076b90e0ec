package driver

import (
	"fmt"
	"slices"
	"strings"

	"example.com/commitlab/internal/text/plain"
	"example.com/commitlab/store"
	"example.com/commitlab/store/protocol"
)

// promises are ordered strongest first.
var promises = []store.Promise{store.Power, store.Kill, store.None}

// ParsePromise checks a --promise value.
func ParsePromise(text string) (store.Promise, error) {
	if promise := store.Promise(text); slices.Contains(promises, promise) {
		return promise, nil
	}
	return "", fmt.Errorf("promise %q: it must be power, kill or none", text)
}

// Offered lists a store's promises, strongest first.
func Offered(hello protocol.Hello) []store.Promise {
	return slices.DeleteFunc(slices.Clone(promises), func(promise store.Promise) bool {
		_, offered := hello.Promises[string(promise)]
		return !offered
	})
}

// ChoosePromise returns the promise whose settings a store runs under when
// wanted is asked of it: that one, or else its next stronger.
func ChoosePromise(hello protocol.Hello, wanted store.Promise) (store.Promise, error) {
	for i := slices.Index(promises, wanted); i >= 0; i-- {
		if _, offered := hello.Promises[string(promises[i])]; offered {
			return promises[i], nil
		}
	}
	return "", fmt.Errorf("%s has no settings that keep the promise %q; it offers %v", plain.Line(hello.Name), wanted, Offered(hello))
}

// Claims reports whether a store makes the claim under the promise.
func Claims(hello protocol.Hello, promise store.Promise, claim store.Claim) bool {
	return slices.Contains(hello.Promises[string(promise)].Claims, string(claim))
}

// ParseOptions sorts --opt values, each STORE.KEY=VALUE, by store. A store with a
// label goes by that alone. Store names and keys may both hold dots, so the longest
// name that fits is taken. The name "exec" stands for every exec: store with no label.
func ParseOptions(values, stores []string) (map[string]map[string]string, error) {
	options := map[string]map[string]string{}
	for _, value := range values {
		prefix := ""
		for _, name := range stores {
			for _, candidate := range optionPrefixes(name) {
				if strings.HasPrefix(value, candidate) && len(candidate) > len(prefix) {
					prefix = candidate
				}
			}
		}
		key, setting, ok := strings.Cut(value[len(prefix):], "=")
		if prefix == "" || !ok || key == "" {
			return nil, fmt.Errorf("--opt %q: it must be STORE.KEY=VALUE, for one of the stores in this run (%s)", value, strings.Join(stores, ", "))
		}
		for _, name := range stores {
			if !slices.Contains(optionPrefixes(name), prefix) {
				continue
			}
			if options[name] == nil {
				options[name] = map[string]string{}
			}
			options[name][key] = setting
		}
	}
	return options, nil
}

func optionPrefixes(name string) []string {
	if strings.HasPrefix(name, execPrefix) {
		return []string{name + ".", "exec."}
	}
	return []string{name + "."}
}

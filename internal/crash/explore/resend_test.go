package explore

import (
	"slices"
	"testing"

	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/property"
)

func TestOnlyWhatTheCutTookIsSentAgain(t *testing.T) {
	var appends []scenario.Append
	var events []property.Event
	message := func(id int) property.Message { return property.Message{Hash: uint64(id)} }
	for id := 1; id <= 6; id++ {
		appends = append(appends, scenario.Append{ID: id, Count: 1, Size: 10 * id})
		events = append(events, property.Event{Kind: property.Sent, Append: id, Messages: []property.Message{message(id)}})
	}
	// 1 has expired, 2 is kept, 5 overtook 3, 4 was refused, and 6 got no answer.
	for offset, id := range []int{1, 2, 5, 3} {
		events = append(events, property.Event{Kind: property.Acknowledged, Append: id, Offset: int64(offset)})
	}
	kept := property.Queue{Min: 1, Max: 2, Served: []property.Served{{Offset: 1, Message: message(2)}}}
	events = append(events,
		property.Event{Kind: property.Refused, Append: 4}, property.Event{Kind: property.PowerCut},
		property.Event{Kind: property.Recovered, Queues: []property.Queue{kept}})

	lost := unserved(session.History{Events: events}, appends)
	if want := []scenario.Append{appends[4], appends[2], appends[5]}; !slices.Equal(lost, want) {
		t.Fatalf("got %v", lost)
	}
	s := scenario.Scenario{Sessions: []scenario.Session{{Steps: []scenario.Step{{Op: scenario.Write, Producers: [][]scenario.Append{appends}}}}}}
	again := scenario.Appends(s.Resend(lost[:2], true))
	if want := []scenario.Append{{ID: 7, Count: 1, Size: 50}, {ID: 8, Count: 1, Size: 30}}; !slices.Equal(again, want) {
		t.Errorf("it sends %v", again)
	}
}

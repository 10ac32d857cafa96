package structs

import (
	"fmt"
	"strings"
	"testing"
)

func TestBufferCounts(t *testing.T) {
	seats := func(ready Amount) Buffer { return Buffer{Ready: ready, Counter: "seats"} }
	for name, tc := range map[string]struct {
		Buffer
		Claims
		want int
	}{
		"none kept, and none wanted":         {Buffer{Ready: "0"}, Claims{}, 0},
		"claims that wait wake it":           {Buffer{Ready: "0"}, Claims{Active: 1, Waiting: 3}, 4},
		"the buffer covers those that wait":  {Buffer{Ready: "4"}, Claims{Waiting: 3}, 4},
		"max bounds those that wait":         {Buffer{Ready: "1", Max: 5}, Claims{Waiting: 900}, 5},
		"matches have just enough seats":     {seats("10"), Claims{Active: 2, Room: Room{Each: 8, Spare: 10}}, 2},
		"matches lack one seat":              {seats("10"), Claims{Active: 2, Room: Room{Each: 8, Spare: 9}}, 3},
		"a share of all seats":               {seats("50%"), Claims{Active: 3, Room: Room{Each: 8, Used: 24}}, 6},
		"a claim waits beside spare seats":   {seats("1"), Claims{Active: 2, Waiting: 1, Room: Room{Each: 8, Spare: 12}}, 3},
		"rolled back to no such counter":     {seats("100"), Claims{Active: 2}, 3},
		"the webhook asks for more":          {Buffer{Ready: "1", Max: 9}, Claims{Advised: 7}, 7},
		"the webhook cannot remove a match":  {Buffer{Max: 9}, Claims{Active: 3, Advised: 1}, 3},
		"the webhook cannot go over the max": {Buffer{Max: 9}, Claims{Advised: 50}, 9},
	} {
		if got := tc.Count(tc.Claims); got != tc.want {
			t.Errorf("%s: the count is %d, want %d", name, got, tc.want)
		}
	}
}

func TestBufferSchedules(t *testing.T) {
	b := &Buffer{Ready: "1", Schedules: []BufferSchedule{
		{Name: "launch", From: "2030-06-02T00:00:00Z", Until: "2030-06-03T00:00:00Z", Ready: "99"},
		{Name: "evening", Start: "0 18 * * *", Duration: 5 * Hour, TimeZone: "Europe/Paris", Ready: "10"},
	}}
	for now, want := range map[string]string{
		"2030-06-01T15:59:59Z": "1  until 06-01 16:00",
		"2030-06-01T16:00:00Z": "10 evening until 06-01 21:00",
		"2030-06-01T21:00:00Z": "1  until 06-02 00:00",
		"2030-06-02T17:00:00Z": "99 launch until 06-03 00:00",
		"2030-06-03T00:00:00Z": "1  until 06-03 16:00",
	} {
		at, _ := parseInstant(now)
		inForce, name, next := b.At(at)
		if got := fmt.Sprintf("%s %s until %s", inForce.Ready, name, next.Std().Format("01-02 15:04")); got != want {
			t.Errorf("at %s: got %q, want %q", now, got, want)
		}
	}
}

func TestScalingSettingsAreRefusedByName(t *testing.T) {
	scheduled := func(s BufferSchedule) Spec {
		s.Name = "s"
		return Spec{Buffer: &Buffer{Ready: "1", Max: 5, Schedules: []BufferSchedule{s}}}
	}
	auto := func(a Autoscale) Spec { return Spec{Options: Options{Autoscale: &a}} }
	for want, spec := range map[string]Spec{
		`buffer.counter: the fleet has no counter "x"`:   {Buffer: &Buffer{Ready: "1", Counter: "x"}},
		"buffer.ready: give how many":                    {Buffer: &Buffer{}},
		"buffer.shrink_after: with none kept":            {Buffer: &Buffer{Ready: "0", ShrinkAfter: new(Duration(0))}},
		"buffer.max: a webhook could":                    {Buffer: &Buffer{Webhook: "http://a/"}},
		"buffer.webhook: all who may":                    {Buffer: &Buffer{Webhook: "http://u:p@a/", Max: 1}},
		"buffer.webhook_ca: give certificates":           {Buffer: &Buffer{Webhook: "https://a/", WebhookCA: "x", Max: 1}},
		"buffer.schedule.s.max: 5 is less":               scheduled(BufferSchedule{Start: "@daily", Duration: Hour, Ready: "6"}),
		"buffer.schedule.s.duration: 0s is outside":      scheduled(BufferSchedule{Start: "@daily", Ready: "2"}),
		"buffer.schedule.s.start: ":                      scheduled(BufferSchedule{Start: "@every 1h", Duration: Hour, Ready: "2"}),
		"buffer.schedule.s.from: ":                       scheduled(BufferSchedule{From: "tonight", Ready: "2"}),
		"buffer.schedule.s.ready: the schedule would":    scheduled(BufferSchedule{Start: "@daily", Duration: Hour}),
		"autoscale.max: give the most":                   auto(Autoscale{CPU: 1}),
		"autoscale.cpu: there is nothing to follow":      auto(Autoscale{Max: 2}),
		"autoscale.target: give how much":                auto(Autoscale{Max: 2, Query: "up", Prometheus: "http://a"}),
		"autoscale.prometheus: give a URL":               auto(Autoscale{Max: 2, Query: "up", Target: 1}),
		"count: with autoscale the load decides":         {Count: new(1), Options: Options{Autoscale: &Autoscale{}}},
		"autoscale: every_node and buffer decide the co": {Buffer: &Buffer{Ready: "1"}, Options: Options{Autoscale: &Autoscale{}}},
	} {
		spec.Kind, spec.Name, spec.Template.Command = Fleet, "a", []string{"x"}
		if err := spec.Normalize(); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

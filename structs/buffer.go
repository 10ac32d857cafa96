package structs

import (
	"cmp"
	"crypto/x509"
	"strings"
)

// Defaults and limits of buffers.
const (
	// DefaultShrinkAfter is how long a fleet keeps more than its buffer asks for.
	DefaultShrinkAfter = 30 * Second
	// DefaultWebhookInterval is Agones' own.
	DefaultWebhookInterval = 30 * Second
	MaxBufferSchedules     = 16
	maxCABytes             = 16 << 10
)

// Buffer sizes a fleet by its claims, in place of a count.
type Buffer struct {
	// Ready is how many containers are kept unclaimed: a number, or a share of all. With "0" the fleet may be empty until a claim wakes it.
	Ready Amount `codec:"ready"`
	// Min and Max bound the count, claimed containers included. A Max of zero is no bound.
	Min int `codec:"min,omitempty" json:",omitempty" setting:",zero"`
	Max int `codec:"max,omitempty" json:",omitempty"`
	// ShrinkAfter is how long a surplus must last before it is removed.
	ShrinkAfter *Duration `codec:"shrink_after" json:",omitempty"`
	// Counter or List has Ready count the free room in that, over all containers.
	Counter string `codec:"counter,omitempty" json:",omitempty" since:"2"`
	List    string `codec:"list,omitempty" json:",omitempty" since:"2"`
	// Webhook is a URL that is asked for the count at each Interval, in Agones' protocol. WebhookCA is in PEM.
	Webhook   string   `codec:"webhook,omitempty" json:",omitempty" since:"2"`
	WebhookCA string   `codec:"webhook_ca,omitempty" json:",omitempty" since:"2"`
	Interval  Duration `codec:"interval,omitempty" json:",omitempty" since:"2"`
	// Schedules replace Ready, Min and Max at times. The first that is in force wins.
	Schedules []BufferSchedule `codec:"schedules,omitempty" json:",omitempty" setting:"schedule" since:"2"`
}

// Claims is the demand that a buffer follows.
type Claims struct {
	// Active and Draining count the claimed containers, and Waiting the claims that have found none.
	Active, Draining, Waiting int
	// Advised is the webhook's last answer.
	Advised int
	Room    Room
}

// Room is how a counter or a list stands over a fleet's active containers.
type Room struct {
	// Each is what a new container has free. Spare is the room that the fleet has beyond Each for every unclaimed one.
	Each, Spare, Used int64
}

// CountsRoom reports whether Ready is about a counter or a list.
func (b *Buffer) CountsRoom() bool { return b.Counter != "" || b.List != "" }

// KeepsUnclaimed reports whether the fleet should always have a container free.
func (b *Buffer) KeepsUnclaimed() bool { return !b.Ready.isZero() && !b.CountsRoom() }

// Count returns the size of a fleet with those claims. A match that is draining has no place in it, but is demand all the same.
func (b *Buffer) Count(claims Claims) int {
	free := max(b.Ready.Beside(int64(claims.Active+claims.Draining)), int64(claims.Waiting))
	if room := claims.Room; b.CountsRoom() && room.Each == 0 { // it was rolled back to a revision without that
		free = min(free, 1)
	} else if b.CountsRoom() {
		// A claim that waits may want a whole server, however much room the matches have.
		wanted := b.Ready.Beside(room.Used) - room.Spare
		free = (max(wanted, int64(claims.Waiting)) + room.Each - 1) / room.Each
	}
	least := 1
	if b.Ready.isZero() {
		least = 0
	}
	return min(max(claims.Active+int(min(free, MaxCount)), claims.Advised, b.Min, least), cmp.Or(b.Max, MaxCount))
}

// ValidateSpare checks an amount that is to be kept free, which cannot be everything.
func (a Amount) ValidateSpare(at FieldPath) error {
	if share, _ := a.percent(); share == Whole {
		return at.Refuse(`give a number, or a share below "100%%"`)
	}
	return a.validate(at)
}

// IsShare reports whether it is a percentage.
func (a Amount) IsShare() bool {
	_, isShare := a.percent()
	return isShare
}

// Beside returns the amount to keep free while so much is used. A share is one of the two together.
func (a Amount) Beside(used int64) int64 {
	if p, isShare := a.percent(); isShare {
		rest := int64(Whole - p)
		return (used*int64(p) + rest - 1) / rest
	}
	return int64(a.Floor(0))
}

// CountClaims counts those of live containers.
func CountClaims(live []*Container) (claims Claims) {
	for _, c := range live {
		switch {
		case c.Claim == nil:
		case c.Active():
			claims.Active++
		case !c.Claim.Released:
			claims.Draining++
		}
	}
	return claims
}

// RoomIn reads the buffer's counter or list. A game may set any number, so each is cut to what no sum can overflow with.
func (b *Buffer) RoomIn(data GameData) (free, used int64) {
	if free, used = data.Counters[b.Counter].Available(), data.Counters[b.Counter].Count; b.List != "" {
		free, used = data.Lists[b.List].Available(), int64(len(data.Lists[b.List].Values))
	}
	return min(max(free, 0), MaxCount), min(used, MaxCount)
}

// RoomOf adds up the room in the active containers of a fleet with that template.
func (b *Buffer) RoomOf(t *Template, live []*Container) (room Room) {
	if !b.CountsRoom() || t == nil {
		return room
	}
	room.Each, _ = b.RoomIn(t.gameData())
	for _, c := range live {
		status := c.Process.GameStatus
		if status == nil || !c.Active() {
			continue
		}
		free, used := b.RoomIn(status.GameData)
		if c.Claim == nil {
			free = min(free-room.Each, 0) // more than a new one has would go with it, were it removed for that
		}
		room.Spare, room.Used = room.Spare+free, room.Used+used
	}
	return room
}

func (s *Spec) normalizeBuffer() error {
	b := s.Buffer
	switch {
	case b == nil:
		return nil
	case s.Kind != Fleet:
		return FieldPath{"buffer"}.Refuse("only a fleet's containers are claimed; remove the block, or make this a fleet")
	case s.Count != nil:
		return FieldPath{"count"}.Refuse("with a buffer the claims decide the count; remove one of the two")
	case s.EveryNode:
		return FieldPath{"every_node"}.Refuse("with a buffer the claims decide the count; remove one of the two")
	}
	if b.ShrinkAfter = cmp.Or(b.ShrinkAfter, new(DefaultShrinkAfter)); b.Webhook != "" {
		b.Interval = cmp.Or(b.Interval, DefaultWebhookInterval)
	}
	return FieldPath{"buffer"}.Wrap(cmp.Or(
		ValidateDuration(FieldPath{"shrink_after"}, *b.ShrinkAfter, 0), b.ValidateSizes(), b.validateRoom(&s.Template), b.validateWebhook(), b.normalizeSchedules(),
	))
}

// ValidateSizes checks Ready, Min and Max, alone and with each schedule. It reads no time zone, so the state machine may call it.
func (b *Buffer) ValidateSizes() error {
	err := b.validateOwnSizes()
	for _, s := range b.Schedules {
		err = cmp.Or(err, FieldPath{"schedule", s.Name}.Wrap(b.with(s).validateOwnSizes()))
	}
	return err
}

func (b *Buffer) validateOwnSizes() error {
	if err := cmp.Or(b.Ready.validate(FieldPath{"ready"}), ValidateRange(FieldPath{"min"}, b.Min, 0, MaxCount), ValidateRange(FieldPath{"max"}, b.Max, 0, MaxCount)); err != nil {
		return err
	}
	least := b.Min
	if !b.CountsRoom() {
		least = max(least, b.Ready.Floor(0))
	}
	switch share, _ := b.Ready.percent(); {
	case b.Ready == "" && (b.Webhook == "" || b.CountsRoom()) || share == Whole:
		return FieldPath{"ready"}.Refuse(`give how many to keep unclaimed: a number, or a share below "100%%"`)
	case b.Max == 0 && b.Webhook != "":
		return FieldPath{"max"}.Refuse("a webhook could ask for any number; give the most containers that it may have")
	case b.Max != 0 && b.Max < least:
		return FieldPath{"max"}.Refuse("%d is less than min or ready; raise it to %d or more", b.Max, least)
	case b.Ready.isZero() && *b.ShrinkAfter < Second:
		return FieldPath{"shrink_after"}.Refuse("with none kept ready, a container could be removed just as it is claimed; give 1s or more")
	}
	return nil
}

func (b *Buffer) validateRoom(t *Template) error {
	setting := map[bool]string{true: "counter", false: "list"}[b.Counter != ""]
	switch each, _ := b.RoomIn(t.gameData()); {
	case b.Counter != "" && b.List != "":
		return FieldPath{"list"}.Refuse("a buffer follows one counter or one list; remove one of the two")
	case b.CountsRoom() && each == 0:
		return FieldPath{setting}.Refuse("the fleet has no %s %q with room in it; declare one, with a capacity", setting, b.Counter+b.List)
	}
	return nil
}

func (b *Buffer) validateWebhook() error {
	switch {
	case b.Webhook == "" && (b.WebhookCA != "" || b.Interval != 0):
		return FieldPath{"webhook"}.Refuse("webhook_ca and interval mean nothing without one")
	case b.Webhook == "":
		return nil
	case b.WebhookCA != "" && (!strings.HasPrefix(b.Webhook, "https:") || len(b.WebhookCA) > maxCABytes || !x509.NewCertPool().AppendCertsFromPEM([]byte(b.WebhookCA))):
		return FieldPath{"webhook_ca"}.Refuse("give certificates in PEM, of at most %d bytes, and a webhook that starts with https", maxCABytes)
	}
	return cmp.Or(validateScalerURL(FieldPath{"webhook"}, b.Webhook), ValidateDuration(FieldPath{"interval"}, b.Interval, Second))
}

// NewValue names a value in use that format 1 lacks though it has the setting, or returns "".
func (s *Spec) NewValue() string {
	if s.Buffer != nil && s.Buffer.Ready.isZero() {
		return "a buffer that keeps none ready"
	}
	return s.Template.NewValue()
}

package launcher

import (
	"errors"
	"fmt"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A launcher reads a list to listAddress. It has a header, what the calls' arguments point to, the calls, and
// last the offset of each word that holds an address, for a launcher that has to put the list elsewhere.
const (
	listAddress = 0x410000
	// maxListBytes is more than the kernel takes of a command and its environment.
	maxListBytes = 16 << 20
	wordBytes    = unsafe.Sizeof(uintptr(0))
)

type header struct {
	// bytes is the size of the whole, and addresses the offset of its last part.
	bytes, addresses uintptr
	// first is the address of a call.
	first uintptr
	// last is set by the launcher to the id of the last call that it has made, and result to what that returned.
	last, result uintptr
}

// record is a call as a launcher reads it.
type record struct {
	id, number uintptr
	args       [6]uintptr
	// Each is the address of the call that follows.
	onSuccess, onFailure uintptr
}

// argument is a number, or an offset in the list that stands for its address.
type argument struct {
	value    uintptr
	isOffset bool
}

func number(n int) argument { return argument{value: uintptr(n)} }

// explainer turns a call's errno into what a user is told.
type explainer func(errno error) error

type call struct {
	number uintptr
	args   []argument
	// Each is the index of a call, or giveUp.
	onSuccess, onFailure int
	explain              explainer
}

// giveUp is the index of the call that tells the parent of the one before it. The next exits.
const giveUp = 0

// List is the system calls that a launcher makes, with the order in which it makes them.
type List struct {
	calls []*call
	// words has the header and the data, and addresses the offsets of those of them that hold one.
	words, addresses []uintptr
	hasOwnMounts     bool
	err              error
}

func newList() *List {
	l := &List{words: make([]uintptr, unsafe.Sizeof(header{})/wordBytes)}
	l.try(unix.SYS_WRITE, number(ParentFD), argument{unsafe.Offsetof(header{}.last), true}, number(int(2*wordBytes)))
	l.try(unix.SYS_EXIT_GROUP, number(ExitCannotStart))
	return l
}

// try adds a call that may fail.
func (l *List) try(number uintptr, args ...argument) *call {
	c := &call{number: number, args: args, onSuccess: len(l.calls) + 1, onFailure: len(l.calls) + 1}
	l.calls = append(l.calls, c)
	return c
}

// must adds a call whose failure ends the launch.
func (l *List) must(explain explainer, number uintptr, args ...argument) {
	c := l.try(number, args...)
	c.onFailure, c.explain = giveUp, explain
}

// fail ends a launch that gets this far.
func (l *List) fail(err error) {
	l.must(func(error) error { return err }, unix.SYS_CLOSE, number(-1))
}

// when has the calls that add adds made only if the one before them succeeds.
func (l *List) when(before *call, add func()) {
	add()
	before.onFailure = len(l.calls)
}

// unless has them made only if it fails.
func (l *List) unless(before *call, add func()) {
	add()
	before.onSuccess = len(l.calls)
}

func (l *List) end() uintptr { return uintptr(len(l.words)) * wordBytes }

// bytes adds data, and a NUL after it.
func (l *List) bytes(data []byte) argument {
	at := l.end()
	l.words = append(l.words, make([]uintptr, uintptr(len(data))/wordBytes+1)...)
	copy(bytesOf(l.words)[at:], data)
	return argument{at, true}
}

func (l *List) text(s string) argument {
	if strings.Contains(s, "\x00") {
		l.err = errors.New("its command, its environment or one of its paths has a NUL byte, which no program can be given")
	}
	return l.bytes([]byte(s))
}

// texts adds a list of them, as execve takes it.
func (l *List) texts(all []string) argument {
	each := make([]argument, len(all), len(all)+1)
	for i, s := range all {
		each[i] = l.text(s)
	}
	at := l.end()
	l.add(append(each, number(0))...)
	return argument{at, true}
}

func (l *List) add(words ...argument) {
	for _, word := range words {
		if word.isOffset {
			l.addresses, word.value = append(l.addresses, l.end()), listAddress+word.value
		}
		l.words = append(l.words, word.value)
	}
}

// Encode returns what a launcher is to be sent. It may be called once.
func (l *List) Encode() ([]byte, error) {
	l.fail(errors.New("its launcher came to the end of its orders"))
	calls := l.end()
	at := func(index int) argument { return argument{calls + uintptr(index)*unsafe.Sizeof(record{}), true} }
	for id, c := range l.calls {
		var args [len(record{}.args)]argument
		copy(args[:], c.args)
		l.add(number(id), argument{value: c.number})
		l.add(args[:]...)
		l.add(at(c.onSuccess), at(c.onFailure))
	}
	addresses := l.end()
	l.words = append(append(l.words, l.addresses...), unsafe.Offsetof(header{}.first))
	*(*header)(unsafe.Pointer(&l.words[0])) = header{bytes: l.end(), addresses: addresses, first: listAddress + at(giveUp+2).value}
	if l.end() > maxListBytes {
		return nil, fmt.Errorf("its command and its environment take more than %d MiB: %w", maxListBytes>>20, unix.E2BIG)
	}
	return bytesOf(l.words), l.err
}

// Explain takes all that the launcher has written, and returns why it gave up, if it did.
func (l *List) Explain(answer []byte) error {
	var words [2]uintptr
	if len(answer) == 0 {
		return nil
	}
	copy(bytesOf(words[:]), answer)
	if id := words[0]; len(answer) == int(2*wordBytes) && id < uintptr(len(l.calls)) && l.calls[id].explain != nil {
		return l.calls[id].explain(unix.Errno(-words[1]))
	}
	return fmt.Errorf("its launcher gave up: %s", answer[1:]) // as Intercept does
}

func bytesOf[T any](items []T) []byte {
	var one T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(items))), uintptr(len(items))*unsafe.Sizeof(one))
}

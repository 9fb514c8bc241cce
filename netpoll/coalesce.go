package netpoll

import (
	"time"

	"golang.org/x/sys/unix"
)

const (
	// windowEvents is how many socket events a loop judges its traffic by.
	windowEvents = 128
	// backlogEvents is how many events in a batch show that the loop is behind, and so does not sleep anyway.
	backlogEvents = 16
)

// A coalescer decides when its loop pauses, as a network card holds back interrupts.
//
// A loop that keeps up with a crowd of connections sleeps after nearly every request, and the next
// one's sender pays to wake it. One short pause gathers several requests for one wake-up. A few busy
// connections are no crowd: each waits for its answer before it sends more, so a pause would slow it.
//
// The poller does not say where a batch of events ends. The loop's bell does, since a ring is
// heard only in the next batch.
type coalescer struct {
	window  int // counts up from 1
	events  int // in the window
	repeats int // those of them whose connection had already had one in it

	crowded  bool // the last window had few repeats, and no pause since has been in vain
	gathered int  // events since the bell was last heard, while crowded
	paused   bool // the last batch ended with a pause
}

// event counts one of a connection whose last was in the window *seen. It says whether to ring the bell.
func (k *coalescer) event(seen *int) (ring bool) {
	if *seen == k.window {
		k.repeats++
	}
	*seen = k.window
	if k.events++; k.events == windowEvents {
		k.crowded = k.repeats <= windowEvents/4
		k.window, k.events, k.repeats = k.window+1, 0, 0
	}
	if !k.crowded {
		return false
	}
	k.gathered++
	return k.gathered == 1
}

// heard says whether to pause, now that the bell has rung.
func (k *coalescer) heard() (pause bool) {
	if k.gathered == 0 { // someone else rang
		return false
	}
	if k.paused && k.gathered == 1 {
		k.crowded = false
	}
	k.paused, k.gathered = k.crowded && k.gathered < backlogEvents, 0
	return k.paused
}

// sleep pauses the thread. time.Sleep would take a millisecond at least.
func sleep(d time.Duration) {
	timeout := unix.NsecToTimeval(d.Nanoseconds())
	_, _ = unix.Select(0, nil, nil, nil, &timeout) // A signal only cuts it short.
}

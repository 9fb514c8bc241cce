package netpoll

import "testing"

func TestOnlyALoopThatKeepsUpWithABusyCrowdPauses(t *testing.T) {
	const batches = 10 * windowEvents
	for name, c := range map[string]struct {
		connections, perBatch int
		least, most           int // pauses
	}{
		"a busy crowd":              {connections: 500, perBatch: 4, least: batches - windowEvents/4, most: batches},
		"a few busy connections":    {connections: 50, perBatch: 4},
		"a crowd with a backlog":    {connections: 500, perBatch: backlogEvents, most: 1},
		"a crowd that sends singly": {connections: 500, perBatch: 1, least: 1, most: batches / windowEvents},
	} {
		t.Run(name, func(t *testing.T) {
			k, seen := coalescer{window: 1}, make([]int, c.connections)
			pauses := 0
			for batch := range batches {
				rings := 0
				for i := range c.perBatch {
					if k.event(&seen[(batch*c.perBatch+i)%c.connections]) {
						rings++
					}
				}
				if rings == 1 && k.heard() {
					pauses++
				}
				if rings > 1 || k.heard() {
					t.Fatalf("batch %d rang %d times, or paused for another's ring", batch, rings)
				}
			}
			if pauses < c.least || pauses > c.most {
				t.Errorf("%d batches had %d pauses, want %d to %d", batches, pauses, c.least, c.most)
			}
		})
	}
}

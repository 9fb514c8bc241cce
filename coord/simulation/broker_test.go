package simulation

import (
	"strconv"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/replication/rules"
)

// retryTicks is how long a broker waits for an answer before it asks again.
const retryTicks = 6

// A broker is a machine, and the process that runs on it while it is up.
type broker struct {
	*world
	id       int32
	replicas []*replica // by partition, whether or not it is assigned one
	folder   int
	// unclean stays set until a registration has carried it to the controller.
	unclean bool

	up         bool
	runs       int
	epoch      int64 // 0 until this run has registered
	registerAt int
	known      *meta.Image // the image that its roles come from
	env        rules.Env
}

func (b *broker) peer() rules.Peer { return rules.Peer{ID: b.id, Epoch: b.epoch} }

func (b *broker) record() meta.Broker {
	return meta.Broker{ID: b.id, Presence: meta.Presence{FolderID: strconv.Itoa(b.folder)}}
}

// inRun returns an event that happens only if the process that is running now still is.
func (b *broker) inRun(event func()) func() {
	runs := b.runs
	return func() {
		if b.up && b.runs == runs {
			event()
		}
	}
}

func (b *broker) work() {
	if !b.up {
		return
	}
	fenced := b.known != nil && b.known.Brokers[b.id].Epoch >= b.epoch && !b.known.Current(b.peer())
	if (b.epoch == 0 || fenced) && b.tick >= b.registerAt {
		b.register()
	}
	if im := b.image; b.known != im && b.epoch != 0 {
		b.post(hub, b.id, b.inRun(func() { b.learn(im) }))
	}
	for _, r := range b.replicas {
		r.work()
	}
}

func (b *broker) register() {
	b.registerAt = b.tick + retryTicks
	record, losses := b.record(), controller.Losses{All: b.unclean && b.sabotage != noLosses}
	for i, r := range b.replicas {
		if r.disk.damaged {
			losses.Partitions = append(losses.Partitions, partitionID(i))
		}
	}
	runs := b.runs
	b.post(b.id, hub, func() {
		var epoch int64
		b.logf("broker %d registers with losses %v", b.id, losses)
		if !b.control(func(d *meta.Draft) (err error) {
			epoch, err = controller.Register(d, record, losses)
			return err
		}) {
			return
		}
		b.post(hub, b.id, func() {
			if b.up && b.runs == runs {
				b.epoch, b.unclean = max(b.epoch, epoch), false
			}
		})
	})
}

func (b *broker) learn(im *meta.Image) {
	if im.Brokers[b.id].Epoch < b.epoch || b.known != nil && im.Revision <= b.known.Revision {
		return
	}
	b.known = im
	b.env = rules.Env{Joinable: map[int32]int64{}, MaxLag: b.maxLag, MaxLagRecords: b.maxLagRecords}
	for _, other := range b.brokers {
		if im.Available(other.id) {
			b.env.Joinable[other.id] = im.Brokers[other.id].Epoch
		}
	}
	for i, r := range b.replicas {
		r.assume(&states(im)[i])
	}
}

// halt ends the process. It starts again by itself, and may be fenced meanwhile.
func (b *broker) halt() {
	if !b.up {
		return
	}
	b.logf("broker %d halts", b.id)
	if peer := b.peer(); b.chance(70) {
		b.after(b.delay(), func() { b.fence(peer) })
	}
	b.up, b.epoch, b.registerAt, b.known = false, 0, 0, nil
	for _, r := range b.replicas {
		r.state, r.role = nil, role{}
	}
	b.after(1+b.rand.IntN(pick(b.world, 3, 10, maxDelay)), b.start)
}

func (b *broker) start() {
	if b.up {
		return
	}
	b.logf("broker %d starts", b.id)
	b.up = true
	b.runs++
	for _, r := range b.replicas {
		r.disk.sync() // recovery syncs what it keeps
		r.disk.committed = r.disk.saved
	}
}

// kill is kill -9: what was written survives, though the broker cannot know that.
func (b *broker) kill() {
	b.unclean = b.unclean || b.up && b.relaxed
	b.halt()
}

func (b *broker) cutPower() {
	b.kill()
	for _, r := range b.replicas {
		if d := r.disk; d.synced < d.end() {
			b.seen["an unsynced tail lost"]++
			had := d.durablePosition()
			if d.cut(d.synced + b.rand.Int64N(d.end()-d.synced)); d.end() > 0 {
				d.vouched = max(d.vouched, had.Epoch)
			}
			r.history.harmed(r, d.end(), had.End)
		}
	}
}

// stop is a controlled shutdown, which waits a while for the broker's partitions to be taken.
func (b *broker) stop() {
	peer := b.peer()
	b.post(b.id, hub, func() { b.apply(func(d *meta.Draft) { controller.Stop(d, peer) }) })
	b.after(1+b.rand.IntN(20), b.inRun(func() {
		for _, r := range b.replicas {
			r.disk.sync()
			r.disk.saved = r.disk.committed
		}
		b.halt()
	}))
}

// lose replaces a replica's log with an empty one, or one that cannot be opened.
func (b *broker) lose(r *replica, damaged bool) {
	had := r.disk.marks().Durable
	r.disk = b.newDisk()
	r.disk.damaged = damaged
	r.history.harmed(r, 0, had)
}

func (b *broker) wipe() {
	b.kill()
	b.folder++
	for _, r := range b.replicas {
		b.lose(r, false)
	}
}

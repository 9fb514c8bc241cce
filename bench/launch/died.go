package launch

import "fmt"

// Died returns an error if the broker's process has ended by itself.
func (b *Broker) Died() error {
	if b.cmd == nil {
		return nil
	}
	select {
	case <-b.exited:
		return fmt.Errorf("%s ended by itself with %v\n%s", b.name, b.cmd.ProcessState, b.Output())
	default:
		return nil
	}
}

// Package quota is Kafka's model of byte rates by user and client id, and the meters that hold
// clients to them. Each broker meters by itself.
package quota

// A Key names a rate, in bytes a second.
type Key string

// The rates that can be set.
const (
	Produce Key = "producer_byte_rate"
	Consume Key = "consumer_byte_rate"
)

// A Name is one side of an entity. The zero value says that the entity has no such side.
type Name string

// Default stands for each user, or each client id, that has no quota under its own name.
const Default Name = "default"

// NameOf returns the Name of one user or client id, or Default for nil.
func NameOf(own *string) Name {
	if own == nil {
		return Default
	}
	return Name("=" + *own)
}

// Own undoes NameOf.
func (n Name) Own() *string {
	if n == Default {
		return nil
	}
	return new(string(n[1:]))
}

// An Entity is whom a quota is for: a user, a client id, or a client id of a user.
type Entity struct {
	User     Name `json:"user,omitempty"`
	ClientID Name `json:"client_id,omitempty"`
}

// A Table is a cluster's quotas. No entity in it has none.
type Table map[Entity]map[Key]float64

// find returns the rate that holds for a client, or 0, and the entity that shares it.
func (t Table) find(key Key, user, clientID string) (rate float64, sharers Entity) {
	own := Entity{NameOf(&user), NameOf(&clientID)}
	for _, u := range []Name{own.User, Default, ""} {
		for _, c := range []Name{own.ClientID, Default, ""} {
			if rate = t[Entity{u, c}][key]; rate > 0 {
				if u != "" {
					sharers.User = own.User
				}
				if c != "" {
					sharers.ClientID = own.ClientID
				}
				return rate, sharers
			}
		}
	}
	return 0, sharers
}

package broker

// Membership returns the ids of the broker's cluster and of the broker, and false for a single node.
func (b *Broker) Membership() (clusterID string, brokerID int32, clustered bool) {
	return b.image().ClusterID, b.settings.ID, b.clustered
}

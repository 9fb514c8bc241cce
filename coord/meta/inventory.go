package meta

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// mergerPath is ephemeral. It keeps brokers from fencing each other as they all try to end a restore.
const mergerPath = restorePath + "/merger"

// An Inventory is what a broker's data folder holds, for a pending Restore.
type Inventory struct {
	BrokerID int32  `json:"broker_id"`
	FolderID string `json:"folder_id"`
	// Revision is the last that the folder has seen, and Brokers are those that the cluster had then.
	Revision int64   `json:"revision"`
	Brokers  []int32 `json:"brokers"`
	// LeaderEpoch is the highest in any of its logs.
	LeaderEpoch int32     `json:"leader_epoch"`
	Topics      []Holding `json:"topics"`
	Catalog     Catalog   `json:"catalog"`
}

// A Holding is the partitions of one topic that a folder has a log of.
type Holding struct {
	ID         TopicID `json:"id"`
	Name       string  `json:"name"`
	Partitions []int32 `json:"partitions"`
	// Stray says that the metadata which the folder last saw did not have the topic.
	Stray bool `json:"stray,omitempty"`
}

// An inventoryNode is one page of an inventory's JSON. Pages belong together if they have the same sum.
type inventoryNode struct {
	header
	Restore int64  `json:"restore"`
	Pages   int    `json:"pages"`
	Sum     string `json:"sha256"`
	Data    []byte `json:"data"`
}

func inventoryPath(broker int32, page int) string {
	return fmt.Sprint(restorePath, "/", broker, "-", page)
}

// PutInventory stores a broker's inventory, in place of any earlier one.
func PutInventory(ctx context.Context, store Store, restore Restore, inventory Inventory) error {
	data, err := json.Marshal(inventory)
	if err != nil {
		return err
	}
	pages, sum := slices.Collect(slices.Chunk(data, fullTransactionBytes)), fmt.Sprintf("%x", sha256.Sum256(data))
	for i, page := range pages {
		err := overwrite(ctx, store, inventoryPath(inventory.BrokerID, i), inventoryNode{current, restore.Revision, len(pages), sum, page})
		// The broker that ends the restore clears the inventories away.
		if err != nil && !errors.Is(err, ErrNoNode) {
			return err
		}
	}
	return nil
}

// ReadInventories returns the inventories that are stored whole for a restore, by broker.
func ReadInventories(ctx context.Context, store Store, restore Restore) (map[int32]Inventory, error) {
	paths, err := childPaths(ctx, store, restorePath)
	if err != nil {
		return nil, err
	}
	pages := map[string]inventoryNode{}
	err = readEach(ctx, store, paths, func(p string, node Node) error {
		if !node.Exists || p == mergerPath {
			return nil
		}
		var doc inventoryNode
		err := decode(p, node, &doc)
		pages[p] = doc
		return err
	})
	if err != nil {
		return nil, err
	}
	inventories := map[int32]Inventory{}
	for p, first := range pages {
		var broker int32
		if _, err := fmt.Sscanf(p, restorePath+"/%d-0", &broker); err != nil || first.Restore != restore.Revision {
			continue
		}
		var data []byte
		for i := range min(first.Pages, len(pages)) {
			data = append(data, pages[inventoryPath(broker, i)].Data...)
		}
		var inventory Inventory
		if fmt.Sprintf("%x", sha256.Sum256(data)) == first.Sum && json.Unmarshal(data, &inventory) == nil {
			inventories[broker] = inventory
		}
	}
	return inventories, nil
}

// BecomeMerger takes the job of ending a pending restore, until ClearInventories or the end of the
// session. It returns ErrNodeExists if another session has it.
func BecomeMerger(ctx context.Context, store Store) error {
	return store.Commit(ctx, Op{Kind: OpCreateEphemeral, Path: mergerPath, Data: encode(current)})
}

// ClearInventories deletes what a restore has no more use for.
func ClearInventories(ctx context.Context, store Store) error {
	paths, err := childPaths(ctx, store, restorePath)
	for i := 0; err == nil && i < len(paths); i++ {
		if err = store.Commit(ctx, deleteOp(paths[i])); errors.Is(err, ErrNoNode) {
			err = nil
		}
	}
	return err
}

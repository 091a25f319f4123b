package source

import (
	"context"
	"fmt"
	"slices"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// maxEarlierCommits is how many commits are searched for one that builds, if the base does not.
const maxEarlierCommits = 20

// rewindBase reads each delivery that fails in the base, but not in the head, from the last commit where it built. No
// tool applies what does not build, so that commit is what the cluster runs.
func (c *comparison) rewindBase(ctx context.Context, how pass) error {
	inHead := unseenDigests(c.head.deliveries)
	ownFault := func(d *delivery) error {
		if i := slices.IndexFunc(d.Unseen, func(part object.Unseen) bool {
			return part.Fault != nil && !inHead[part.Digest]
		}); i >= 0 {
			return d.Unseen[i].Fault
		}
		return nil
	}
	how.rewound = map[deliveryID]root{}
	tried := map[deliveryID]bool{}
	// Repeat, because a rewound delivery may contain carriers that are broken too.
	for {
		countBefore := len(how.rewound)
		for _, d := range c.base.deliveries {
			if ownFault(d) == nil || tried[d.id] {
				continue
			}
			if tried[d.id] = true; d.parent == nil && d.root.commit == nil {
				return ownFault(d)
			}
			at, found, err := c.lastThatBuilds(ctx, *d, ownFault)
			if err != nil {
				return err
			}
			if found {
				how.rewound[d.id] = at
				c.notes[d.id.cluster] = append(c.notes[d.id.cluster],
					object.Note{Code: "BaseDoesNotBuild", Source: d.source(),
						Message: fmt.Sprintf(
							"the base does not build, so the plan starts from %.10s, the last commit that does",
							at.commit.Hash())})
			}
		}
		if len(how.rewound) == countBefore {
			return nil
		}
		var err error
		if c.base, err = c.readSide(ctx, c.baseRoots, how); err != nil {
			return err
		}
	}
}

func (c *comparison) lastThatBuilds(
	ctx context.Context, d delivery, fault func(*delivery) error,
) (at root, found bool, err error) {
	at = d.root
	for back := 0; at.commit != nil && back < maxEarlierCommits; back++ {
		parent := at.commit.Parent()
		if parent == nil {
			break
		}
		at = at.atCommit(parent, parent.Hash()[:10])
		if err := c.base.render(ctx, &d, at); err != nil || fault(&d) == nil {
			return at, err == nil, err
		}
	}
	return at, false, nil
}

// followKeptCarriers adds to the head the carriers that were removed from the files but not deleted from the cluster,
// because they keep delivering.
func (c *comparison) followKeptCarriers(ctx context.Context) error {
	for _, d := range c.base.deliveries {
		for _, obj := range d.Objects {
			if carrierOf(obj) == nil || c.head.carried[objectOnCluster{d.id.cluster, obj.ID()}] ||
				len(c.headRoots) == 0 || c.outcomeOf(delivered{obj, d}, true) == deleted {
				continue
			}
			parent := &delivery{id: d.id, root: c.headRoots[0], orphaned: true}
			if parent.Pending = d.Pending; c.head.byID[d.id] != nil {
				parent.root = c.head.byID[d.id].root
			}
			if err := c.head.resume(ctx, parent, []object.Manifest{obj}); err != nil {
				return err
			}
		}
	}
	return nil
}

// resume continues reading a side by following the carriers among more objects of parent.
func (s *side) resume(ctx context.Context, parent *delivery, objects []object.Manifest) error {
	carried, err := s.carry(ctx, parent, objects)
	if err != nil {
		return err
	}
	return s.deliver(ctx, carried)
}

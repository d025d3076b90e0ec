package repair

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"example.com/commitlab/internal/rocketmq/ondisk"
	"example.com/commitlab/internal/rocketmq/verify"
)

// Apply plans a repair, shows the plan to announce, saves what will change in
// undoDir, and carries it out. It returns the plan for what is left afterwards,
// or the plan that stopped it.
func Apply(ctx context.Context, dir, undoDir string, options Options, announce func(*Plan)) (left *Plan, err error) {
	if err := recognize(dir, options); err != nil {
		return nil, err
	}
	held, err := lock(dir)
	if err != nil {
		return nil, err
	}
	defer held.Close()
	undo, err := openUndo(ctx, dir, undoDir, options.storeFolders(dir))
	if err != nil {
		return nil, err
	}
	check := verify.Options{HeldLock: held, WasBeingRebuilt: undo.unfinished()}
	plan, err := makePlan(ctx, dir, options, check)
	if err != nil {
		return nil, err
	}
	owner, err := ownershipOf(plan.report.Folder)
	if err != nil {
		return nil, err
	}
	if err := owner.checkCanCreate(plan.Steps); err != nil {
		return nil, err
	}
	announce(plan)
	if len(plan.Steps) == 0 {
		// A run that was killed may have left these undone.
		return plan, inOrder(func() error { return undo.handOver(owner) }, undo.makeDurable)
	}
	if err := undo.save(ctx, plan, options.Settings.LogDirs); err != nil {
		return nil, fmt.Errorf("saving to %s, before any change to the store: %w", undoDir, err)
	}
	if err := carryOut(ctx, plan, undo, owner); err != nil {
		return nil, fmt.Errorf("the repair is unfinished, and may be run again or undone: %w", err)
	}
	return makePlan(ctx, dir, options, check)
}

// storeFolders lists the folders of the store in dir that may lie outside it.
func (o *Options) storeFolders(dir string) []string {
	folders := slices.Clone(o.Settings.LogDirs)
	for _, name := range append([]string{"commitlog", ondisk.Simple.Tree(), ondisk.Batch.Tree()}, o.FollowLinks...) {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && info.IsDir() {
			folders = append(folders, filepath.Join(dir, name))
		}
	}
	return folders
}

// carryOut makes the new entries durable before it takes anything away, since
// a queue whose records have expired has its max offset nowhere else.
func carryOut(ctx context.Context, plan *Plan, undo *undoFolder, owner ownership) error {
	disk, r := undo.disk, plan.rebuild
	r.write = func(t *target, position int64, entries []byte) error {
		path, offset := t.Locate(position)
		return disk.write(path, offset, entries)
	}
	each := func(do func(Step) error, actions ...Action) func() error {
		return func() error {
			for _, step := range plan.Steps {
				if slices.Contains(actions, step.Action) {
					if err := do(step); err != nil {
						return err
					}
				}
			}
			return nil
		}
	}
	remove := func(step Step) error { return disk.remove(step.Path) }
	for _, phase := range []func() error{
		each(remove, MoveAside),
		each(func(step Step) error { return disk.shape(step, owner) }, Create, Rewrite, Extend),
		func() error { return undo.handOver(owner) },
		func() error { return r.writeEntries(ctx) },
		undo.makeDurable,
		r.invalidateLeftovers,
		undo.makeDurable,
		r.eraseLeftovers,
		each(remove, Remove),
		undo.makeDurable,
	} {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := phase(); err != nil {
			return err
		}
	}
	return nil
}

// shape gives a step's file its name and length.
func (d disk) shape(step Step, owner ownership) error {
	if step.Action == Create {
		for _, dir := range missingDirs(filepath.Dir(step.Path)) {
			if err := d.mkdir(dir, owner.folderMode.Perm()); err != nil {
				return err
			}
			if err := owner.give(dir); err != nil {
				return err
			}
		}
		if err := d.create(step.Path, owner.fileMode); err != nil {
			return err
		}
		if err := owner.give(step.Path); err != nil {
			return err
		}
	}
	if step.length == 0 {
		return nil
	}
	return d.truncate(step.Path, step.length)
}

// missingDirs lists what must be made for dir to be a folder, outermost first.
func missingDirs(dir string) []string {
	if info, err := os.Stat(dir); err == nil && info.IsDir() || dir == filepath.Dir(dir) {
		return nil
	}
	return append(missingDirs(filepath.Dir(dir)), dir)
}

// lock takes the lock that a broker takes. A store that has no lock file is
// not given one, and the file returned is then nil.
func lock(dir string) (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(dir, "lock"), os.O_RDWR|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if err := unix.FcntlFlock(file.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK, Len: 1}); err != nil {
		file.Close()
		if errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EACCES) {
			return nil, fmt.Errorf("%s is locked: a broker or another repair is using it", dir)
		}
		return nil, fmt.Errorf("locking %s: %w", file.Name(), err)
	}
	return file, nil
}

# shellcheck shell=bash
# What the reproductions on Kafka, RocketMQ and raft-wal share: a temporary folder, an ext4 on a loop
# device, and a network that has only loopback. All three go when the script ends. It is sourced, not run.
#
# A script exits 0 if every acknowledged message is served, 1 if not, and 2 if it could not tell.
set -euo pipefail
export LC_ALL=C PATH=$PATH:/usr/sbin:/sbin

die() {
	echo "${0##*/}: $*" >&2
	exit 2
}

need() {
	for tool; do command -v "$tool" >/dev/null || die "this needs $tool, which is not on PATH"; done
}

# shellcheck disable=SC2034 # The scripts read it.
case $* in
'') control=false ;;
--control) control=true ;;
*) die "the only option is --control, which leaves the fault out" ;;
esac
((EUID == 0)) || die "run this as root, since it mounts a loop device"
need mkfs.ext4 fallocate unshare nsenter ip ss

work=$(mktemp -d)
disk=$work/disk
broker= # The broker's process id, while it runs.
tracer= # That of the strace which is attached to it.
verdict=2

clean_up() {
	set +e
	if ((verdict == 2)) && [[ -s $work/broker.log ]]; then
		echo "The broker's log ends:" >&2
		tail -n 20 "$work/broker.log" >&2
	fi
	[[ -z $broker ]] || end_broker KILL
	for mounted in "$disk" "$work/net"; do
		if mountpoint -q "$mounted"; then umount "$mounted"; fi
	done
	rm -rf --one-file-system "$work"
	exit "$verdict"
}
trap clean_up EXIT
trap exit INT TERM HUP

mkdir "$disk" "$work/classes"
touch "$work/net"
unshare --net="$work/net" ip link set lo up
echo "127.0.0.1 localhost $HOSTNAME" >"$work/hosts"

# These keep a JVM's own files in the temporary folder.
private=(-XX:-UsePerfData "-Djava.io.tmpdir=$work")
jvm=(nsenter --net="$work/net" java "${private[@]}" "-Duser.home=$work" "-Djdk.net.hosts.file=$work/hosts"
	"-XX:ErrorFile=$work/crash.log" -Djava.net.preferIPv4Stack=true -Xmx512m -XX:TieredStopAtLevel=1
	-cp "$work/classes:$work/lib/*")

# fetch GROUP:ARTIFACT:VERSION... gets these jars, and those that they need, from Maven Central.
# Set MAVEN_REPOSITORY to a folder to keep the downloads for the next run.
fetch() {
	local coordinates group artifact version
	need java javac mvn
	{
		echo '<project><modelVersion>4.0.0</modelVersion>'
		echo '<groupId>lab</groupId><artifactId>lab</artifactId><version>1</version><dependencies>'
		for coordinates; do
			IFS=: read -r group artifact version <<<"$coordinates"
			echo "<dependency><groupId>$group</groupId><artifactId>$artifact</artifactId><version>$version</version></dependency>"
		done
		echo '</dependencies></project>'
	} >"$work/pom.xml"
	MAVEN_OPTS="${MAVEN_OPTS:-} ${private[*]} -Xmx512m -XX:TieredStopAtLevel=1" mvn --batch-mode --quiet --file "$work/pom.xml" \
		"-Dmaven.repo.local=${MAVEN_REPOSITORY:-$work/maven}" -DoutputDirectory=lib \
		org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies >"$work/maven.log" 2>&1 ||
		die "Maven failed: $(cat "$work/maven.log")"
}

compile() {
	javac "${private[@]/#/-J}" -Xlint:all,-path -proc:none -cp "$work/lib/*" -d "$work/classes" "$@"
}

# make_disk SIZE mounts a new ext4 at $disk. Its image is sparse, and unmounting frees the loop device.
make_disk() {
	truncate --size "$1" "$work/image"
	mkfs.ext4 -q -b 4096 -m 0 "$work/image"
	mount -o loop "$work/image" "$disk"
}

fill_disk() {
	# Both commands are meant to run out of space. The second takes the blocks that the first leaves.
	fallocate --length "$(stat --format %s "$work/image")" "$disk/filler" 2>/dev/null || true
	sync --file-system "$disk"
	dd if=/dev/zero of="$disk/filler" bs=4096 oflag=append,sync conv=notrunc 2>/dev/null || true
	echo "filled the disk: $(stat --file-system --format %a "$disk") blocks are free"
}

# cut_power shuts the file system down without writing its journal or dirty pages, and mounts it again.
cut_power() {
	mountpoint -q "$disk" || die "$disk is not mounted, so the cut would hit another file system"
	xfs_io -x -c shutdown "$disk"
	umount "$disk"
	mount -o loop "$work/image" "$disk"
}

# damage FILE TEXT changes the first byte of TEXT, where it first stands in the first MiB of FILE.
damage() {
	local position
	position=$(grep --text --byte-offset --only-matching --max-count 1 --fixed-strings "$2" <(head --bytes 1M "$1"))
	printf '#' | dd of="$1" bs=1 seek="${position%%:*}" conv=notrunc,fsync status=none
	echo "changed one byte of $2"
}

# launch_broker READY ARGUMENT... starts a JVM, and waits until its output matches READY.
launch_broker() {
	local ready=$1 deadline=$((SECONDS + 180))
	shift
	: >"$work/broker.log"
	"${jvm[@]}" "$@" >>"$work/broker.log" 2>&1 &
	broker=$!
	until grep -q "$ready" "$work/broker.log"; do
		kill -0 "$broker" 2>/dev/null || die "the broker exited"
		((SECONDS < deadline)) || die "the broker did not start in three minutes"
		sleep 0.2
	done
	local addresses
	addresses=$(nsenter --net="$work/net" ss --no-header --listening --numeric --tcp --udp | awk '{print $5}' | sort)
	if grep -qv '^127\.0\.0\.1:' <<<"$addresses"; then die "the broker does not listen on loopback alone: $addresses"; fi
	echo "started the broker on ${addresses//$'\n'/ }"
}

# inject THREAD FAULT has strace inject FAULT into each sync by the broker's thread of that name.
inject() {
	local name deadline=$((SECONDS + 30))
	# Linux keeps the first 15 characters of a thread's name.
	name=$(grep --files-with-matches --no-messages --line-regexp "${1:0:15}" "/proc/$broker/task/"*/comm || true)
	[[ $name =~ ^/proc/[0-9]+/task/([0-9]+)/comm$ ]] || die "the broker does not have exactly one thread named $1"
	: >"$work/strace.log"
	strace -p "${BASH_REMATCH[1]}" -e trace=msync,fsync,fdatasync -e "inject=msync,fsync,fdatasync:$2" 2>>"$work/strace.log" &
	tracer=$!
	until grep -q attached "$work/strace.log"; do
		((SECONDS < deadline)) || die "strace did not attach: $(cat "$work/strace.log")"
		sleep 0.1
	done
}

# end_broker SIGNAL returns once the broker has exited.
end_broker() {
	{
		kill "-$1" "$broker" || true # An injected fault may have ended it already.
		if [[ -n $tracer ]]; then
			# A thread that strace holds cannot exit until strace does.
			kill -KILL "$tracer" || true
			wait "$tracer" || true
		fi
		wait "$broker" || true
	} 2>/dev/null
	broker=
	tracer=
}

kill_broker() {
	end_broker KILL
	echo "killed the broker"
}

stop_broker() {
	end_broker TERM
	echo "stopped the broker cleanly"
}

# judge compares the files "acknowledged" and "served", which have an offset and a body on each line.
# A script that judges other messages than the acknowledged ones says what they are in $judged.
judge() {
	[[ -s $work/acknowledged ]] || die "no message was acknowledged"
	awk -v judged="${judged:-acknowledged}" 'FILENAME == ARGV[1] { served[$2]; next }
		{ acknowledged++ }
		!($2 in served) && !missing++ { first = ", from " $2 " at offset " $1 }
		END { printf "%s %d, missing %d%s\n", judged, acknowledged, missing, first; exit missing > 0 }' \
		"$work/served" "$work/acknowledged" && verdict=0 || verdict=$?
}

#!/bin/sh
# Stands in for rustc under a nested cargo. It records each command and compiles nothing.

out= name= suffix= previous=
for word; do
    case $previous in
    --out-dir) out=$word ;;
    --crate-name) name=$word ;;
    esac
    case $word in extra-filename=*) suffix=${word#*=} ;; esac
    previous=$word
done

# Cargo's questions about the compiler need real answers.
[ -n "$out" ] || exec "$@"

case $name in
build_script_*)
    # The stand-in for a build script repeats what the real one printed.
    cat >"$out/$name$suffix" <<'END'
#!/bin/sh
run=${OUT_DIR%/*}
run=$KERNEL_REAL_ROOT${run#"$KERNEL_NESTED_ROOT"}
cat "$run/output" "$run/run/stdout" 2>/dev/null
exit 0
END
    chmod +x "$out/$name$suffix"
    ;;
*)
    printf '%s\0' "$PWD" "$@" >"$KERNEL_NESTED_ROOT/$name$suffix.words"
    env -0 >"$KERNEL_NESTED_ROOT/$name$suffix.variables"
    ;;
esac

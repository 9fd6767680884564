# shellcheck shell=bash
# Completion of weir's command line. It needs nothing but bash, so it can also be sourced by hand.
# The functions share _weir's locals: `words`, those before the cursor's, and `current`, as much of that as is typed.
# `is_attached` says that it is the value in --option=value.

# Bash breaks words at = and :, as in --sync=full and redis://host:6379. This joins them again.
_weir_read_words() {
  local line=${COMP_LINE:0:COMP_POINT} piece
  for piece in "${COMP_WORDS[@]:0:COMP_CWORD}"; do
    if [[ $line == [[:space:]]* ]]; then
      words+=("$current")
      current=
    fi
    current+=$piece
    line=${line#*"$piece"}
  done
  if [[ $line == [[:space:]]* ]]; then
    words+=("$current")
    current=${line#"${line%%[![:space:]]*}"}
  else
    current+=$line
  fi
  if [[ $current == --*=* ]]; then
    words+=("${current%%=*}")
    current=${current#*=}
    is_attached=1
  fi
}

_weir_offer() {
  local word
  for word in "$@"; do
    if [[ $word == "$current"* ]]; then COMPREPLY+=("$word"); fi
  done
}

_weir_offer_files() { compopt -o default; }

# Any file will do where no Lua script or directory fits.
_weir_offer_scripts() {
  compopt -o filenames -o plusdirs -o default
  mapfile -t COMPREPLY < <(compgen -f -X '!*.lua' -- "$current")
  _weir_offer each state jobs
}

# The arguments are the words after `each`.
_weir_each() {
  local word option='' has_dashes=''
  for word in "$@"; do
    if [[ $option ]]; then
      option=
    elif [[ $has_dashes || $word != -* ]]; then
      _weir_offer_files
      return
    elif [[ $word == -- ]]; then
      has_dashes=1
    elif [[ $word =~ ^(-j|--(rate|retry|timeout|resume|memory|grace|sync|log|trace|listen|seed))$ ]]; then
      option=$word
    fi
  done
  if [[ $option =~ ^--(resume|log|trace)$ ]]; then
    _weir_offer_files
  elif [[ $option ]]; then
    return
  elif [[ $current == -* && ! $has_dashes ]]; then
    _weir_offer -j -0 --null -k --keep-order --tag --rate --retry --timeout --halt --resume --dry-run --help
  else
    mapfile -t COMPREPLY < <(compgen -c -- "$current")
  fi
}

# The argument is the script. It is searched and never run, since that could do anything.
_weir_script() {
  local text=''
  if [[ $current == -* && -f $1 && -r $1 ]]; then read -r -d '' text <"$1"; fi
  if [[ $text == *weir.main* ]]; then
    _weir_offer --list --dry-run --force --help
  else
    _weir_offer_files
  fi
}

# The arguments are the words after `state`.
_weir_state() {
  local word operands=0
  for word in "$@"; do
    [[ $word == -* ]] || operands=$((operands + 1))
  done
  if [[ $current == -* ]]; then
    _weir_offer --json --help
  elif ((operands == 0)); then
    _weir_offer_files
  elif ((operands == 1)); then
    _weir_offer forget keep
  fi
}

# The arguments are the words after `jobs`.
_weir_jobs() {
  local word option='' operands=() states=() options=(--queue --json --help)
  local filters=(--state --name --key --unique --error --argument)
  for word in "$@"; do
    if [[ $option ]]; then
      option=
    elif [[ $word == --?* && $word != *=* && ! $word =~ ^--(json|help|replace)$ ]]; then
      option=$word
    elif [[ $word != -* ]]; then
      operands+=("$word")
    fi
  done
  case ${operands[1]-} in
    push)
      options+=(--arguments --name --key --unique --replace --priority --delay --timeout --retry --cost --needs --wait)
      ;;
    await) options+=(--wait --job-token) ;;
    send) options+=(--unique --job-token) ;;
    list) states=(waiting running 'done' failed cancelled) options+=("${filters[@]}" --limit) ;;
    retry) states=(failed cancelled) options+=("${filters[@]}") ;;
    cancel) states=(waiting running failed) options+=("${filters[@]}") ;;
    serve) options=(--listen --help) ;;
    purge) states=('done' failed cancelled) options+=(--state) ;;
    dashboard) options+=(--listen) ;;
  esac
  case $option,$current,${#operands[@]} in
    --state,*) _weir_offer "${states[@]}" ;;
    --limit,*) _weir_offer all ;;
    --*) ;;
    ,-*) _weir_offer "${options[@]}" ;;
    *,0) _weir_offer_files ;;
    *,1) _weir_offer push await send stats list show retry cancel purge pause resume drop serve dashboard ;;
  esac
}

_weir() {
  local words=() current='' is_attached='' position
  COMPREPLY=()
  _weir_read_words
  for ((position = 1; position < ${#words[@]}; position++)); do
    case ${words[position]} in
      -e | -j | --memory | --grace | --resume | --sync | --log | --trace | --listen | --seed) ((++position)) ;;
      -?*) ;;
      *) break ;;
    esac
  done
  if ((position < ${#words[@]})); then
    case ${words[position]} in
      each) _weir_each "${words[@]:position+1}" ;;
      state) _weir_state "${words[@]:position+1}" ;;
      jobs) _weir_jobs "${words[@]:position+1}" ;;
      *) _weir_script "${words[position]}" ;;
    esac
  elif ((position > ${#words[@]})) || [[ $is_attached ]]; then
    case ${words[-1]} in
      --sync) _weir_offer normal full ;;
      --resume | --log | --trace) _weir_offer_files ;;
    esac
  elif [[ $current == -* ]]; then
    _weir_offer -e -j --memory --grace --resume --sync --progress --no-progress --summary --log --trace --listen \
      --virtual-time --seed --version -h --help
  else
    _weir_offer_scripts
  fi
}

complete -F _weir weir

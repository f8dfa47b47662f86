# Replaces each @name@ by the environment's value, taken literally.
{
  while (match($0, /@[a-z_]+@/)) {
    printf "%s%s", substr($0, 1, RSTART - 1), ENVIRON[substr($0, RSTART + 1, RLENGTH - 2)]
    $0 = substr($0, RSTART + RLENGTH)
  }
  print
}

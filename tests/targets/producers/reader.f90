! Adds up its input, saves the count of its reads, prints the sum and is killed.
program reader
    integer :: i, x, total, unit
    character(80) :: line
    total = 0
    do i = 1, 100000
        read (*, *) x
        total = total + x
    end do
    open (newunit=unit, file='/proc/self/io', action='read')
    read (unit, '(//a)') line
    open (newunit=unit, file='reads')
    write (unit, '(a)') line
    close (unit)
    print '(a, i0)', 'sum ', total
    call kill(getpid(), 9)
end program

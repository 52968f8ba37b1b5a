! Prints two lines and dies of SIGKILL.
program producer
    write (*, '(a)') 'line 1'
    write (*, '(a)') 'line 2'
    call kill(getpid(), 9)
end program
